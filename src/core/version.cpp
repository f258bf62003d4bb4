#include "bbpflow/core/version.hpp"

namespace bbpflow {

const char* version() {
  return BBPFLOW_VERSION;
}

} // namespace bbpflow
