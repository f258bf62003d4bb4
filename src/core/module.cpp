#include "core/module.hpp"

#include "core/require.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <dlfcn.h>

#include <filesystem>

namespace bbpflow::detail {

void* module_function(const std::string& name, const char* function, const std::string& subject) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&module_function), &library);
  const auto file =
      std::filesystem::path(library.dli_fname).replace_filename("libbbpflow-" + name + ".so");
  const std::string title = boost::to_upper_copy(name);
  require(exists(file), subject,
          "this bbpflow was built without {}; install it, and run meson configure -D{}=enabled on "
          "the build folder",
          title, name);
  void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL); // MPI's own plug-ins need global
  void* address = module != nullptr ? dlsym(module, function) : nullptr;
  if (address == nullptr) {
    throw InvalidInput(subject, fmt::format("{} cannot be loaded: {}", title, dlerror()));
  }
  return address;
}

} // namespace bbpflow::detail
