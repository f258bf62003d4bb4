// Long-tailed class counts, and what depends on them. Classes run from the commonest to the rarest.
#pragma once

#include "bbpflow/core/matrix.hpp"

#include <array>
#include <vector>

namespace bbpflow {

inline constexpr Index most_classes = 1'000'000;

/// n_c = floor(largest imbalance^(-c/(C - 1))).
[[nodiscard]] std::vector<Index> class_counts(Index classes, Index largest, double imbalance);

/// The CB loss's (1 - beta)/(1 - beta^n_c), rescaled to sum to C.
[[nodiscard]] Vector class_balanced_weights(const std::vector<Index>& counts, double beta);

/// The LA loss adds tau log(n_c / n) to the logits in training.
[[nodiscard]] Vector logit_shifts(const std::vector<Index>& counts, double tau);

/// The first 30 % of the classes, the next 30 %, the last 40 %, and all.
inline constexpr std::array class_groups{"many", "medium", "few", "all"};

/// The mean of each of those groups, from one value for each of three or more classes.
[[nodiscard]] Vector group_means(const Vector& by_class);

} // namespace bbpflow
