// The file run.json.
#pragma once

#include "arguments.hpp"
#include "bbpflow/core/error.hpp"

namespace bbpflow::cli {

/// The format, the versions, the command and its status, followed by `contents`.
std::string format_run_record(const std::string& command, const Status& status,
                              const Json& contents);

Json read_run_record(const std::filesystem::path& file);

/// The record in a folder whose result is to be replaced, or null. It refuses another command's,
/// since whatever is left in the folder must be what its run.json describes.
Json record_to_replace(const std::filesystem::path& folder, const std::string& command);

} // namespace bbpflow::cli
