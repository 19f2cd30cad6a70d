// Passes a product on to PyTorch without entering Python: while we are disabled, if it is on
// another device, or once Python has refused one like it. shortcut.py builds and calls this.
#include <ATen/core/dispatch/Dispatcher.h>
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

namespace {

// The operator, the type and the card, and up to three sides of A and of B.
using Key = std::array<int64_t, 9>;

constexpr auto just_above = c10::DispatchKey::BackendSelect, none = c10::DispatchKey::Undefined;

std::atomic<c10::DispatchKey> looked_at = none;
std::mutex lock;
std::map<Key, int64_t*> refused;  // with where its calls are counted
thread_local const Key* in_python = nullptr;

// Found at run time, so that this file needs none of CUDA's headers.
template <class Function>
Function* find(const char* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(library, RTLD_LAZY), name));
}

bool may_be_capturing(c10::Device device) {
  if (!device.is_cuda()) return false;
  static const auto current_stream =
      find<int(int, void**)>("libtorch_cuda.so", "aoti_torch_get_current_cuda_stream");
  static const auto ask = find<int(void*, int*)>("libcuda.so.1", "cuStreamIsCapturing");
  void* stream;
  int status;
  if (!current_stream || !ask || current_stream(device.index(), &stream)) return true;
  return stream && (ask(stream, &status) || status);  // the default stream cannot be captured
}

// None in a graph, which takes smaller products.
std::optional<Key> key_of(int64_t number, const at::Tensor& a, const at::Tensor& b) {
  if (!a.defined() || !b.defined() || a.dim() != b.dim() || a.dim() > 3) return {};
  if (may_be_capturing(a.device())) return {};
  Key key = {4 * number + a.dim(), int64_t(a.scalar_type()), a.device().index()};
  std::copy(a.sizes().begin(), a.sizes().end(), &key[3]);
  std::copy(b.sizes().begin(), b.sizes().end(), &key[6]);
  return key;
}

bool count_if_refused(const Key& key) {
  const std::lock_guard held(lock);
  const auto found = refused.find(key);
  return found != refused.end() && ++*found->second;
}

struct Silence : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

struct Shortcut : c10::OperatorKernel {
  int64_t number, a_from_end;  // where A lies among the arguments; B is next
  c10::SafeKernelFunction ours;

  Shortcut(int64_t number, int64_t a_from_end, c10::SafeKernelFunction ours)
      : number(number), a_from_end(a_from_end), ours(ours) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    const auto below = keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, just_above);
    const auto wanted = looked_at.load();
    if (wanted == none || below.highestPriorityTypeId() != wanted) {
      return op.redispatchBoxed(below, stack);
    }
    const auto a = stack->end() - a_from_end;
    const auto key = key_of(number, a[0].toTensor(), a[1].toTensor());
    if (key && count_if_refused(*key)) return op.redispatchBoxed(below, stack);
    const Key* outer = std::exchange(in_python, key ? &*key : nullptr);
    const std::shared_ptr<void> restore(nullptr, [=](void*) { in_python = outer; });
    ours.callBoxed(op, keys, stack);
  }
};

}  // namespace

// Of the kernel in Python that has just been registered. It is never taken out again.
extern "C" void put_in_front(const char* name, const char* overload) {
  static int64_t number = 0;
  auto& dispatcher = c10::Dispatcher::singleton();
  const auto op = dispatcher.findSchemaOrThrow(name, overload);
  const auto& arguments = op.schema().arguments();
  const int64_t operands = std::count_if(arguments.begin(), arguments.end(),
                                         [](const auto& each) { return !each.kwarg_only(); });
  auto shortcut = std::make_unique<Shortcut>(number++, arguments.size() - operands + 2,
                                             op.getComputedKernelForDispatchKey(just_above));
  Silence silence;  // of the warning that this replaces a kernel, which is our own
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  new c10::RegistrationHandleRAII(dispatcher.registerImpl(
      op.operator_name(), just_above,
      c10::KernelFunction::makeFromBoxedFunctor(std::move(shortcut)), {}, nullptr, "gemm_ladder"));
}

extern "C" void look_at(const char* key) { looked_at = c10::parseDispatchKey(key); }

// Calls like the one that this thread has passed to Python.
extern "C" void refuse_from_now_on(int64_t* counter) {
  const std::lock_guard held(lock);
  if (in_python) refused[*in_python] = counter;
}

extern "C" void forget_refusals() {
  const std::lock_guard held(lock);
  refused.clear();
}
