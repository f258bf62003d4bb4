#pragma once

namespace bbpflow {

/// The version of the linked library, as "major.minor.patch".
[[nodiscard]] const char* version();

} // namespace bbpflow
