// Does again, without entering Python, what Python has done for a call like this one: it passes the
// call on to PyTorch, or replays a plan. Nothing is decided here. shortcut.py builds and calls this.
#define TORCH_ASSERT_ONLY_METHOD_OPERATORS  // which spares the compiler most of ATen's headers
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <c10/util/ScopeExit.h>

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

enum Source { A, B, C, C0, WORKSPACE, SCALARS, FIXED = 9 };  // as `Given` has them

struct Header {
  void* context;
  int64_t workspace_bytes, dims, shape[3];
  int64_t tensors[4];     // which of the call's are A, B, C and C0; `made` for a new result
  int64_t clashes[3][2];  // for its first three, the distances from C at which they overlap it
  int64_t launches, fields, argument_words;
};

struct Launch {
  void* function;
  int64_t grid[3], block[3], shared_bytes, early;
};

struct Field {
  int64_t at, source, offset, is_map;
};

struct Map {  // follows its field
  int64_t type, sizes[3], strides[2], box[3], interleave, swizzle, promotion, fill;
};

constexpr int64_t made = -1;
constexpr size_t most_answers = 20'000, most_argument_bytes = 4096;

// ---- What Python has answered ----

struct Answer {
  int64_t* calls;             // null once forgotten
  std::vector<int64_t> plan;  // empty if the call is PyTorch's
};

struct Key : c10::SmallVector<int64_t, 48> {
  std::string_view bytes() const { return {(const char*)data(), 8 * size()}; }
};

struct Call {
  c10::SmallVector<const at::Tensor*, 4> tensors;
  std::array<int64_t, 4> sizes;     // the batch, M, N and K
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
std::atomic<c10::DispatchKey> looked_at = none;
std::mutex lock;
// Never destroyed, since another thread may still multiply while the process ends.
auto& answers = *new std::unordered_map<std::string, std::shared_ptr<Answer>, Hash, std::equal_to<>>;
// Calls that were refused for their rough sizes: by their answer's counter, and their true sizes.
auto& unasked = *new std::map<std::pair<int64_t*, std::array<int64_t, 4>>, int64_t>;
thread_local const Call* in_python = nullptr;

int64_t address(const at::Tensor& tensor) { return int64_t(tensor.const_data_ptr()); }

// Sides with the same number here have the same `rough_side` in costs.py.
int64_t rough_side(int64_t side) {
  const int shift = std::max(0, int(std::bit_width(uint64_t(side))) - 3);
  return (((side - 1) >> shift) + 1) << (shift + 1) | (side % 16 == 0);
}

// These two are false for a call so unusual that only Python may look at it.
bool describe_roughly(Call& call, const void* op, const at::Tensor& a, const at::Tensor& b) {
  if (!a.defined() || !b.defined() || a.dim() != b.dim() || a.dim() < 2 || a.dim() > 3) return false;
  int capturing = 0;  // which the default stream cannot be
  if (!driver.launch || driver.current_stream(a.device().index(), &call.stream)) return false;
  if (call.stream && driver.is_capturing(call.stream, &capturing)) return false;
  const auto precision =
      at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL);
  call.sizes = {a.dim() == 3 ? a.size(0) : 1, a.size(-2), b.size(-1), a.size(-1)};
  call.roughly.append({int64_t(op), int64_t(a.scalar_type()), a.device().index(), a.dim(), capturing,
                       int64_t(precision)});
  for (const auto side : call.sizes) call.roughly.push_back(rough_side(side));
  return true;
}

bool describe_exactly(Call& call, c10::ArrayRef<c10::IValue> arguments) {
  auto& words = call.exactly = call.roughly;
  float* next_scalar = call.scalars + 2;  // beta comes first
  for (const auto& argument : arguments) {
    if (argument.isTensor()) {
      const at::Tensor& tensor = argument.toTensor();
      if (!tensor.defined() || !tensor.has_storage()) return false;
      call.tensors.push_back(&tensor);
      words.append({int64_t(tensor.key_set().raw_repr()), int64_t(tensor.scalar_type()),
                    tensor.device().index(), address(tensor) % 16, tensor.dim()});
      words.append(tensor.sizes().begin(), tensor.sizes().end());
      words.append(tensor.strides().begin(), tensor.strides().end());
      for (const auto* earlier : call.tensors) {
        words.back() = 2 * words.back() + (address(*earlier) == address(tensor));
      }
    } else if (argument.isScalar() && next_scalar) {
      const auto scalar = argument.toScalar();
      const auto value = scalar.toComplexDouble();
      if (!(std::abs(value.real()) < 3e38 && std::abs(value.imag()) < 3e38)) return false;
      next_scalar[0] = value.real(), next_scalar[1] = value.imag();
      next_scalar = next_scalar == call.scalars ? nullptr : call.scalars;
      words.push_back(2 * int64_t(scalar.type()) + (value == 0.0));
    }
  }
  return true;
}

void check(int status, const char* function) {
  TORCH_CHECK(!status, "gemm_ladder: ", function, " failed with CUDA driver error ", status);
}

template <class Record>
const Record* read(const int64_t*& word, int64_t count = 1) {
  return (const Record*)std::exchange(word, word + count * sizeof(Record) / 8);
}

// The result. None, with nothing written, if it overlaps an input or memory runs out.
at::Tensor replay(const int64_t* word, const Call& call) {
  const Header& plan = *read<Header>(word);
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

  const Launch* launches = read<Launch>(word, plan.launches);
  alignas(64) char argument[most_argument_bytes + 64];  // with a struct's padding
  std::memcpy(argument, read<int64_t>(word, plan.argument_words), 8 * plan.argument_words);
  c10::SmallVector<void*, 48> fields;
  for (int64_t i = 0; i < plan.fields; ++i) {
    const Field& field = *read<Field>(word);
    fields.push_back(argument + field.at);
    if (field.source == FIXED) continue;
    if (field.source >= SCALARS) {
      std::memcpy(fields.back(), &call.scalars[field.source - SCALARS], sizeof(float));
      continue;
    }
    const int64_t at = addresses[field.source] + field.offset;
    if (field.is_map) {
      const Map& map = *read<Map>(word);
      unsigned box[3], steps[3] = {1, 1, 1};
      std::copy_n(map.box, 3, box);
      check(driver.encode_map(fields.back(), map.type, 3, at, map.sizes, map.strides, box, steps,
                              map.interleave, map.swizzle, map.promotion, map.fill),
            "cuTensorMapEncodeTiled");
    } else {
      std::memcpy(fields.back(), &at, sizeof at);
    }
  }
  for (const Launch& launch : c10::ArrayRef(launches, plan.launches)) {
    LaunchConfig config = {{}, {}, unsigned(launch.shared_bytes), call.stream,
                           &programmatic_stream_serialization, unsigned(launch.early)};
    std::copy_n(launch.grid, 3, config.grid);
    std::copy_n(launch.block, 3, config.block);
    check(driver.launch(&config, launch.function, fields.data(), nullptr), "cuLaunchKernelEx");
  }
  return c;
}

std::shared_ptr<Answer> answer_to(const Call& call) {
  const std::lock_guard held(lock);
  const auto found = answers.find(call.exactly.bytes());
  return found == answers.end() ? nullptr : found->second;
}

bool count_if_refused_roughly(const Call& call) {
  const std::lock_guard held(lock);
  const auto found = answers.find(call.roughly.bytes());
  if (found == answers.end() || unasked.size() >= most_answers) return false;
  return ++unasked[{found->second->calls, call.sizes}];
}

void count(const Answer& answer) {
  const std::lock_guard held(lock);
  if (answer.calls) ++*answer.calls;
}

void forget_all() {
  for (auto& [key, answer] : answers) answer->calls = nullptr;
  answers.clear();
}

struct Silence : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

struct Shortcut : c10::OperatorKernel {
  size_t arguments, a_place;  // B is next
  c10::SafeKernelFunction python;

  Shortcut(const c10::OperatorHandle& op)
      : arguments(op.schema().arguments().size()),
        a_place(op.schema().argumentIndexWithName("alpha").has_value()),
        python(op.getComputedKernelForDispatchKey(just_above)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    const auto below = keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, just_above);
    const auto wanted = looked_at.load();
    if (wanted == none || below.highestPriorityTypeId() != wanted) {
      return op.redispatchBoxed(below, stack);
    }
    Call call;
    const auto given = torch::jit::last(*stack, arguments);
    bool has_key =
        describe_roughly(call, this, given[a_place].toTensor(), given[a_place + 1].toTensor());
    if (has_key && count_if_refused_roughly(call)) return op.redispatchBoxed(below, stack);
    has_key = has_key && describe_exactly(call, given);
    if (const auto answer = has_key ? answer_to(call) : nullptr) {
      if (answer->plan.empty()) {
        count(*answer);
        return op.redispatchBoxed(below, stack);
      }
      if (auto result = replay(answer->plan.data(), call); result.defined()) {
        count(*answer);
        torch::jit::drop(*stack, arguments);
        stack->emplace_back(std::move(result));
        return;
      }
    }
    const Call* outer = std::exchange(in_python, has_key ? &call : nullptr);
    const auto restore = c10::make_scope_exit([=] { in_python = outer; });
    python.callBoxed(op, keys, stack);
  }
};

}  // namespace

// Of the kernel in Python that has been registered. It is never taken out again.
extern "C" void put_in_front(const char* name, const char* overload) {
  auto& dispatcher = c10::Dispatcher::singleton();
  const auto op = dispatcher.findSchemaOrThrow(name, overload);
  auto shortcut = std::make_unique<Shortcut>(op);
  Silence silence;  // of the warning that this replaces a kernel, which is our own
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  new c10::RegistrationHandleRAII(dispatcher.registerImpl(
      op.operator_name(), just_above,
      c10::KernelFunction::makeFromBoxedFunctor(std::move(shortcut)), {}, nullptr, "gemm_ladder"));
}

extern "C" void look_at(const char* key, const Driver* functions) {
  if (functions) driver = *functions;
  looked_at = c10::parseDispatchKey(key);
}

// For calls like the one that this thread has passed to Python.
extern "C" void remember(int64_t* calls, const int64_t* plan, int words, int roughly) {
  if (!in_python) return;
  if (words && size_t(8 * ((const Header*)plan)->argument_words) > most_argument_bytes) return;
  const std::lock_guard held(lock);
  if (answers.size() >= most_answers) forget_all();
  const Key& key = roughly ? in_python->roughly : in_python->exactly;
  answers.emplace(key.bytes(), std::make_shared<Answer>(Answer{calls, {plan, plan + words}}));
}

// Moves one count out of `unasked`: its answer's counter, the four sizes, and the calls.
extern "C" int take_unasked(int64_t* row) {
  const std::lock_guard held(lock);
  if (unasked.empty()) return false;
  const auto [counted, calls] = *unasked.begin();
  row[0] = int64_t(counted.first), row[5] = calls;
  std::copy_n(counted.second.begin(), 4, row + 1);
  unasked.erase(counted);
  return true;
}

extern "C" void forget() {
  const std::lock_guard held(lock);
  forget_all();
  unasked.clear();
}
