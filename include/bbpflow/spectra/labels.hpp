#pragma once

#include "bbpflow/spectra/spectrum.hpp"

#include <optional>
#include <vector>

namespace bbpflow {

/// edge + (edge - mean) size^(-2/3), for a bulk of `size` values. By interlacing some eigenvalue
/// always lies above a finite bulk's edge; this buffer is one to two Tracy-Widom units.
[[nodiscard]] double visibility_threshold(double edge, double mean, Index size);

/// For each mode (row), its eigenvector (column) in the one-to-one assignment with the most total
/// mass. A mode gets none if the columns run out, or if its share has no mass.
[[nodiscard]] std::vector<std::optional<Index>> assign_modes(const MatrixRef& mass);

/// The rule that theory and samples share. It assigns modes to descending `values`, with `mass` in
/// a column for each. That gives the spectrum's margins, and the modes of its outliers above the
/// threshold, which must stand first and in the order of the values.
void label_outliers(const Vector& values, const MatrixRef& mass, Spectrum& spectrum);

} // namespace bbpflow
