// Stands in for the oneDNN functions that Strop calls, and loads the library at the first call.
// Most models never make one, and oneDNN with OpenCL takes a megabyte of memory to load.
#include <dlfcn.h>
#include <dnnl.h>

#include <stdexcept>
#include <string>

namespace strop::python {
namespace {

void* FindInOneDnn(const char* name) {
  // A search in the carrier goes on in the libraries that it needs.
  static void* const kCarrier = [] {
    void* carrier = dlopen("$ORIGIN/" STROP_ONEDNN_CARRIER, RTLD_NOW | RTLD_LOCAL);
    if (carrier != nullptr) return carrier;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message.
    throw std::runtime_error(std::string("cannot load oneDNN: ") + dlerror());
  }();
  void* function = dlsym(kCarrier, name);
  if (function == nullptr) throw std::runtime_error(std::string("oneDNN lacks ") + name);
  return function;
}

template <typename Function, const char* kName>
struct Forwarder;

template <typename Result, typename... Arguments, const char* kName>
struct Forwarder<Result(Arguments...), kName> {
  static Result Call(Arguments... arguments) {
    static const auto kFunction = reinterpret_cast<Result (*)(Arguments...)>(FindInOneDnn(kName));
    return kFunction(arguments...);
  }
};

}  // namespace

// C++ cannot define a function from its type alone, so an indirect function ties the symbol to the
// template's instance.
// NOLINTBEGIN: the argument is a name, and so are those made from it.
#define STROP_FORWARD(name)                                 \
  constexpr char kNameOf_##name[] = #name;                  \
  extern "C" decltype(name)* StropResolve_##name() {        \
    return Forwarder<decltype(name), kNameOf_##name>::Call; \
  }                                                         \
  decltype(name) Forward_##name asm(#name) __attribute__((ifunc("StropResolve_" #name)));
#include "apps/python/onednn/functions.inc"
// NOLINTEND

}  // namespace strop::python
