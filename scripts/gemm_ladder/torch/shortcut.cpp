// Does again, without entering Python, what Python has done for a call like this one: it passes the
// call on to PyTorch, or replays a plan. Nothing is decided here. shortcut.py builds and calls this.
#define TORCH_ASSERT_ONLY_METHOD_OPERATORS  // which spares the compiler most of ATen's headers
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/scaled_dot_product_attention_compositeimplicitautograd_dispatch.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/accumulate.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

namespace {

// ---- CUDA's structs and functions, so that this file needs none of its headers ----

struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

constexpr LaunchAttribute programmatic_stream_serialization = {6, {1}};

struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct Driver {  // in the order of cuda.py's NATIVE
  int (*current_stream)(int device, void** stream);
  int (*is_capturing)(void* stream, int* status);
  int (*get_context)(void** context);
  int (*set_context)(void* context);
  int (*encode_map)(void* map, int type, unsigned rank, int64_t address, const int64_t* sizes,
                    const int64_t* strides, const unsigned* box, const unsigned* steps,
                    int interleave, int swizzle, int promotion, int fill);
  int (*launch)(const LaunchConfig* config, void* function, void** arguments, void** extra);
};

// ---- A plan, in the words of 64 bits that shortcut.py writes ----

enum Source { A, B, C, C0, WORKSPACE, SCALARS };  // as `Given` has them

struct Header {
  void* context;
  int64_t workspace_bytes, dims, shape[3];
  int64_t tensors[4];     // which of the call's are A, B, C and C0; `made` for a new result
  int64_t clashes[3][2];  // for its first three, the distances from C at which they overlap it
  int64_t launches, fields, slots, maps, argument_bytes;  // which follow, in this order
};

struct Launch {
  void* function;
  int64_t grid[3], block[3], shared_bytes, early;
};

struct Slot {
  int64_t at, source, offset;
};

struct Map {
  Slot slot;
  int64_t type, sizes[3], strides[2], box[3], interleave, swizzle, promotion, fill;
};

constexpr int64_t made = -1;
constexpr size_t most_answers = 20'000, most_argument_bytes = 4096;

// ---- What Python has answered ----

using Sizes = std::array<int64_t, 4>;  // the batch, M, N and K

struct Answer {
  int64_t label;              // under which its calls are counted
  std::vector<int64_t> plan;  // empty if the call is PyTorch's
  // Its last row in `counts`, which spares a search until a row has been taken out.
  Sizes sizes = {};
  int64_t *calls = nullptr, rows_taken = -1;
};

struct Key : c10::SmallVector<int64_t, 48> {
  std::string_view bytes() const { return {(const char*)data(), 8 * size()}; }
};

struct Call {
  c10::SmallVector<const at::Tensor*, 4> tensors;
  Sizes sizes;
  float scalars[4] = {1, 0, 0, 0};  // alpha and beta, each with its imaginary part
  void* stream = nullptr;
  Key roughly;  // the operator, A's type and card, PyTorch's state, and about which sizes
  Key exactly;  // with that, all that Python's answer depends on, but overlap
};

struct Hash : std::hash<std::string_view> {
  using is_transparent = void;
};

constexpr auto just_above = c10::DispatchKey::BackendSelect, none = c10::DispatchKey::Undefined;

Driver driver;
std::atomic<c10::DispatchKey> looked_at = none, attention_looked_at = none;
std::mutex lock;
// Never destroyed, since another thread may still multiply while the process ends.
auto& answers = *new std::unordered_map<std::string, std::shared_ptr<Answer>, Hash, std::equal_to<>>;
// Calls that Python has yet to hear of, by their label and their sizes.
auto& counts = *new std::map<std::pair<int64_t, Sizes>, int64_t>;
int64_t rows_taken = 0;
thread_local const Call* in_python = nullptr;

int64_t address(const at::Tensor& tensor) { return int64_t(tensor.const_data_ptr()); }

// It has sizes and an address, and so is not nested, traced, or a subclass that sees its operators.
bool is_ordinary(const at::Tensor& tensor) {
  using enum c10::DispatchKey;
  constexpr c10::DispatchKeySet wrapped({Python, Functionalize, FuncTorchGradWrapper});
  return tensor.defined() && !tensor.is_nested() && !tensor.key_set().has_any(wrapped);
}

// Sides with the same number here have the same `rough_side` in costs.py.
int64_t rough_side(int64_t side) {
  const int shift = std::max(0, int(std::bit_width(uint64_t(side))) - 3);
  return (((side - 1) >> shift) + 1) << (shift + 1) | (side % 16 == 0);
}

void describe_roughly(Call& call, const void* op, const at::Tensor& a) {
  const auto precision =
      at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL);
  call.roughly.append({int64_t(op), int64_t(a.scalar_type()), a.device().index(), a.dim(),
                       int64_t(precision)});
  for (const auto side : call.sizes) call.roughly.push_back(rough_side(side));
}

// False for a call so unusual that only Python may look at it.
bool describe_exactly(Call& call, c10::ArrayRef<c10::IValue> arguments) {
  auto& words = call.exactly = call.roughly;
  float* next_scalar = call.scalars + 2;  // beta comes first
  for (const auto& argument : arguments) {
    if (argument.isTensor()) {
      const at::Tensor& tensor = argument.toTensor();
      if (!is_ordinary(tensor) || !tensor.has_storage()) return false;
      call.tensors.push_back(&tensor);
      words.append({int64_t(tensor.key_set().raw_repr()), int64_t(tensor.scalar_type()),
                    tensor.device().index(), address(tensor) % 16, tensor.dim()});
      words.append(tensor.sizes().begin(), tensor.sizes().end());
      words.append(tensor.strides().begin(), tensor.strides().end());
      for (const auto* earlier : call.tensors) {
        words.back() = 2 * words.back() + (address(*earlier) == address(tensor));
      }
    } else if (argument.isScalar()) {
      const auto scalar = argument.toScalar();
      const auto value = scalar.toComplexDouble();
      if (!(std::abs(value.real()) < 3e38 && std::abs(value.imag()) < 3e38)) return false;
      words.push_back(2 * int64_t(scalar.type()) + (value == 0.0));
      if (!next_scalar) continue;
      next_scalar[0] = value.real(), next_scalar[1] = value.imag();
      next_scalar = next_scalar == call.scalars ? nullptr : call.scalars;
    } else {
      words.push_back(-1);
    }
  }
  return true;
}

void check(int status, const char* function) {
  TORCH_CHECK(!status, "gemm_ladder: ", function, " failed with CUDA driver error ", status);
}

template <class Record>
c10::ArrayRef<Record> read(const int64_t*& word, size_t count) {
  return {(const Record*)std::exchange(word, word + count * sizeof(Record) / 8), count};
}

// The result. None, with nothing written, if it overlaps an input or memory runs out.
at::Tensor replay(const int64_t* word, const Call& call) {
  const Header& plan = read<Header>(word, 1)[0];
  const bool is_new = plan.tensors[C] == made;
  const auto options = call.tensors[1]->options();
  at::Tensor c, workspace;
  try {
    c = is_new ? at::empty({plan.shape, size_t(plan.dims)}, options) : *call.tensors[plan.tensors[C]];
    if (plan.workspace_bytes) workspace = at::empty(plan.workspace_bytes, options.dtype(at::kByte));
  } catch (const c10::OutOfMemoryError&) {
    return {};
  }
  const int64_t c_at = int64_t(c.mutable_data_ptr());
  for (size_t i = 0; i < std::min<size_t>(call.tensors.size(), 3); ++i) {
    const int64_t distance = address(*call.tensors[i]) - c_at;
    if (plan.clashes[i][0] <= distance && distance < plan.clashes[i][1]) return {};
  }
  int64_t addresses[SCALARS];
  for (const auto each : {A, B, C, C0}) {
    addresses[each] = plan.tensors[each] == made ? c_at : address(*call.tensors[plan.tensors[each]]);
  }
  addresses[WORKSPACE] = plan.workspace_bytes ? address(workspace) : 0;

  void* before;  // another card's context, or none in a new thread
  check(driver.get_context(&before), "cuCtxGetCurrent");
  if (before != plan.context) check(driver.set_context(plan.context), "cuCtxSetCurrent");
  const auto restore = c10::make_scope_exit([&] {
    if (before != plan.context) driver.set_context(before);
  });

  const auto launches = read<Launch>(word, plan.launches);
  const auto offsets = read<int64_t>(word, plan.fields);
  const auto slots = read<Slot>(word, plan.slots);
  const auto maps = read<Map>(word, plan.maps);
  alignas(64) char argument[most_argument_bytes + 64];  // with a struct's padding
  std::memcpy(argument, word, plan.argument_bytes);
  c10::SmallVector<void*, 48> fields;
  for (const auto offset : offsets) fields.push_back(argument + offset);
  for (const auto [at, source, offset] : slots) {
    if (source >= SCALARS) {
      std::memcpy(argument + at, &call.scalars[source - SCALARS], sizeof(float));
    } else {
      const int64_t place = addresses[source] + offset;
      std::memcpy(argument + at, &place, sizeof place);
    }
  }
  for (const Map& map : maps) {
    const auto [at, source, offset] = map.slot;
    unsigned box[3], steps[3] = {1, 1, 1};
    std::copy_n(map.box, 3, box);
    check(driver.encode_map(argument + at, map.type, 3, addresses[source] + offset, map.sizes,
                            map.strides, box, steps, map.interleave, map.swizzle, map.promotion,
                            map.fill),
          "cuTensorMapEncodeTiled");
  }
  for (const Launch& launch : launches) {
    LaunchConfig config = {{}, {}, unsigned(launch.shared_bytes), call.stream,
                           &programmatic_stream_serialization, unsigned(launch.early)};
    std::copy_n(launch.grid, 3, config.grid);
    std::copy_n(launch.block, 3, config.block);
    check(driver.launch(&config, launch.function, fields.data(), nullptr), "cuLaunchKernelEx");
  }
  return c;
}

// These two need the lock. There is no answer while `counts` is full, so that Python empties it.
const std::shared_ptr<Answer>* find(const Key& key) {
  const auto found = answers.find(key.bytes());
  return found == answers.end() || counts.size() >= most_answers ? nullptr : &found->second;
}

void count(Answer& answer, const Sizes& sizes) {
  if (answer.rows_taken != rows_taken || answer.sizes != sizes) {
    answer.sizes = sizes, answer.calls = &counts[{answer.label, sizes}];
    answer.rows_taken = rows_taken;
  }
  ++*answer.calls;
}

bool count_if_refused(const Key& key, const Sizes& sizes) {
  const std::lock_guard held(lock);
  const auto found = find(key);
  if (!found || !(*found)->plan.empty()) return false;
  count(**found, sizes);
  return true;
}

// The result, if there is a plan for the call and it can be replayed.
at::Tensor count_if_replayed(const Call& call) {
  std::unique_lock held(lock);
  const auto found = find(call.exactly);
  if (!found || (*found)->plan.empty()) return {};
  const auto answer = *found;
  held.unlock();
  auto result = replay(answer->plan.data(), call);
  held.lock();
  if (result.defined()) count(*answer, call.sizes);
  return result;
}

// Stands in front of one operator's kernel in Python.
struct Shortcut : c10::OperatorKernel {
  using Operator = const c10::OperatorHandle&;
  using Arguments = c10::ArrayRef<c10::IValue>;
  enum Interest { PYTORCHS, PYTHONS, DESCRIBED };

  size_t arguments;
  c10::SafeKernelFunction python;

  Shortcut(Operator op, c10::DispatchKey key)
      : arguments(op.schema().arguments().size()), python(op.getComputedKernelForDispatchKey(key)) {}

  virtual Interest describe(Call& call, c10::DispatchKeySet keys, Arguments given) = 0;
  virtual void pass_on(Operator op, c10::DispatchKeySet keys, c10::Stack* stack) = 0;

  void operator()(Operator op, c10::DispatchKeySet keys, c10::Stack* stack) {
    Call call;
    const auto given = torch::jit::last(*stack, arguments);
    const auto interest = describe(call, keys, given);
    const auto is_refused = [&](const Key& key) { return count_if_refused(key, call.sizes); };
    bool has_key = interest == DESCRIBED;
    if (interest == PYTORCHS || (has_key && is_refused(call.roughly))) return pass_on(op, keys, stack);
    has_key = has_key && describe_exactly(call, given);
    if (has_key && is_refused(call.exactly)) return pass_on(op, keys, stack);
    at::Tensor result;
    while (!result.defined()) {  // Python gives None if it has left a new plan
      if (has_key && (result = count_if_replayed(call)).defined()) break;
      const Call* outer = std::exchange(in_python, has_key ? &call : nullptr);
      const auto restore = c10::make_scope_exit([=] { in_python = outer; });
      c10::Stack copy(given.begin(), given.end());
      python.callBoxed(op, keys, &copy);
      result = copy.back().toTensor();
    }
    torch::jit::drop(*stack, arguments);
    stack->emplace_back(std::move(result));
  }
};

struct Gemm : Shortcut {
  size_t a_place;  // B is next

  Gemm(Operator op)
      : Shortcut(op, just_above), a_place(op.schema().argumentIndexWithName("alpha").has_value()) {}

  static c10::DispatchKeySet below(c10::DispatchKeySet keys) {
    return keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, just_above);
  }

  Interest describe(Call& call, c10::DispatchKeySet keys, Arguments given) override {
    const auto wanted = looked_at.load();
    if (wanted == none || below(keys).highestPriorityTypeId() != wanted) return PYTORCHS;
    const at::Tensor &a = given[a_place].toTensor(), &b = given[a_place + 1].toTensor();
    if (!is_ordinary(a) || !is_ordinary(b)) return PYTHONS;
    if (a.dim() != b.dim() || a.dim() < 2 || a.dim() > 3) return PYTHONS;
    int capturing = 0;  // which the default stream cannot be
    if (!driver.launch || driver.current_stream(a.device().index(), &call.stream)) return PYTHONS;
    if (call.stream && driver.is_capturing(call.stream, &capturing)) return PYTHONS;
    call.sizes = {a.dim() == 3 ? a.size(0) : 1, a.size(-2), b.size(-1), a.size(-1)};
    call.roughly.push_back(capturing);
    describe_roughly(call, this, a);
    return DESCRIBED;
  }

  void pass_on(Operator op, c10::DispatchKeySet keys, c10::Stack* stack) override {
    op.redispatchBoxed(below(keys), stack);
  }
};

// It has only refusals, since Triton's kernels are launched from Python.
struct Attention : Shortcut {
  const c10::KernelFunction pytorchs = c10::KernelFunction::makeFromUnboxedFunction(
      TORCH_FN(at::compositeimplicitautograd::scaled_dot_product_attention));

  Attention(Operator op) : Shortcut(op, c10::DispatchKey::CPU) {}

  Interest describe(Call& call, c10::DispatchKeySet, Arguments given) override {
    const at::Tensor &q = given[0].toTensor(), &k = given[1].toTensor(), &v = given[2].toTensor();
    if (!is_ordinary(q) || !is_ordinary(k) || !is_ordinary(v)) return PYTHONS;
    const auto wanted = attention_looked_at.load();
    if (wanted == none || !q.key_set().has(wanted) || q.dim() < 2 || k.dim() < 2) return PYTORCHS;
    const auto batch = c10::multiply_integers(q.sizes().slice(0, q.dim() - 2));
    call.sizes = {batch, q.size(-2), k.size(-2), q.size(-1)};
    const bool is_learnt = q.requires_grad() || k.requires_grad() || v.requires_grad();
    call.roughly.append({is_learnt && c10::GradMode::is_enabled(),
                         at::globalContext().userEnabledMemEfficientSDP(),
                         at::globalContext().userEnabledMathSDP()});
    describe_roughly(call, this, q);
    return DESCRIBED;
  }

  void pass_on(Operator op, c10::DispatchKeySet keys, c10::Stack* stack) override {
    pytorchs.callBoxed(op, keys, stack);
  }
};

struct Silence : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

template <class Kernel>
void put(const c10::OperatorHandle& op, c10::DispatchKey key) {
  Silence silence;  // of the warning that this replaces a kernel, which is our own
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  auto kernel = c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(op));
  new c10::RegistrationHandleRAII(c10::Dispatcher::singleton().registerImpl(
      op.operator_name(), key, std::move(kernel), {}, nullptr, "gemm_ladder"));
}

}  // namespace

// Of the kernel in Python that has been registered. It is never taken out again.
extern "C" void put_in_front(const char* name, const char* overload) {
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
  if (!op.schema().argumentIndexWithName("query")) return put<Gemm>(op, just_above);
  put<Attention>(op, c10::DispatchKey::CompositeImplicitAutograd);
}

extern "C" void look_at(const char* key, int attention, const Driver* functions) {
  if (functions) driver = *functions;
  looked_at = c10::parseDispatchKey(key);
  attention_looked_at = attention ? looked_at.load() : none;
}

// For calls like the one that this thread has passed to Python. True if that is news.
extern "C" int remember(int label, const char* plan, int bytes, int roughly) {
  if (!in_python) return false;
  if (bytes && size_t(((const Header*)plan)->argument_bytes) > most_argument_bytes) return false;
  const auto answer = std::make_shared<Answer>(Answer{label, std::vector<int64_t>((bytes + 7) / 8)});
  std::copy_n(plan, bytes, (char*)answer->plan.data());
  const std::lock_guard held(lock);
  if (answers.size() >= most_answers) answers.clear();
  return answers.emplace((roughly ? in_python->roughly : in_python->exactly).bytes(), answer).second;
}

// Moves one row out of `counts`: its label, the four sizes, and the calls.
extern "C" int take_count(int64_t* row) {
  const std::lock_guard held(lock);
  if (counts.empty()) return false;
  const auto [counted, calls] = *counts.begin();
  row[0] = counted.first, row[5] = calls;
  std::copy_n(counted.second.begin(), 4, row + 1);
  counts.erase(counted);
  ++rows_taken;
  return true;
}

extern "C" void forget() {  // for the tests
  const std::lock_guard held(lock);
  answers.clear();
}
