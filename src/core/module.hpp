// Optional parts live in modules beside the library, so that only their users need, and wait for,
// the large libraries behind them.
#pragma once

#include <string>

namespace bbpflow::detail {

/// Loads libbbpflow-NAME.so for good. If it cannot, it throws InvalidInput about `subject`.
void* module_function(const std::string& name, const char* function, const std::string& subject);

} // namespace bbpflow::detail
