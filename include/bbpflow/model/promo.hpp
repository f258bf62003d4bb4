// ProMO, from "Long-Tailed Learning with Muon Optimizer": a step is orthogonalised with a
// probability that grows over training, and is otherwise plain descent.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>

namespace bbpflow {

/// The probability against x, the share of the epochs that are over.
enum class Ramp {
  sine,        ///< sin(pi x / 2), that paper's (8)
  linear,      ///< x
  phased,      ///< 0, and 1 from x = 1/2
  exponential, ///< (e^x - 1) / (e - 1)
  alternating  ///< 0 in the first epoch, 1 in the second, and so on
};

inline constexpr std::array all_ramps{Ramp::sine, Ramp::linear, Ramp::phased, Ramp::exponential,
                                      Ramp::alternating};

/// A ramp, or a fixed probability.
using PromoShape = std::variant<Ramp, double>;

/// From a ramp's name, or a number.
[[nodiscard]] PromoShape parse_promo_shape(const std::string& text);
[[nodiscard]] std::string promo_shape_name(const PromoShape& shape);

struct PromoSchedule {
  PromoShape shape = Ramp::sine;
  std::int64_t epochs = 0; ///< beyond them x stays at one
  std::int64_t steps_per_epoch = 1;

  /// Steps count from zero.
  [[nodiscard]] double probability(std::int64_t step) const;
  /// The toss for that step, which depends on nothing but these arguments.
  [[nodiscard]] bool orthogonalizes(std::int64_t step, std::uint64_t seed,
                                    std::int64_t replica = 0) const;
};

void validate(const PromoSchedule& schedule);

} // namespace bbpflow
