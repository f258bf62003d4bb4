#include "bbpflow/model/promo.hpp"

#include "core/random.hpp"
#include "core/require.hpp"

#include <charconv>

namespace bbpflow {
namespace {

void validate_shape(const PromoShape& shape) {
  if (const double* fixed = std::get_if<double>(&shape)) {
    detail::require_between("promo_schedule", *fixed, 0, 1);
  }
}

} // namespace

PromoShape parse_promo_shape(const std::string& text) {
  if (const auto* ramp = std::ranges::find(all_ramps, text, promo_shape_name);
      ramp != all_ramps.end()) {
    return *ramp;
  }
  double fixed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), fixed);
  detail::require(error == std::errc{} && end == text.data() + text.size(), "promo_schedule",
                  "must be sine, linear, phased, exponential, alternating or a probability, but "
                  "is '{}'",
                  text);
  validate_shape(fixed);
  return fixed;
}

std::string promo_shape_name(const PromoShape& shape) {
  if (const double* fixed = std::get_if<double>(&shape)) {
    return fmt::format("{}", *fixed);
  }
  return std::array{"sine", "linear", "phased", "exponential", "alternating"}.at(
      static_cast<std::size_t>(std::get<Ramp>(shape)));
}

void validate(const PromoSchedule& schedule) {
  validate_shape(schedule.shape);
  if (std::holds_alternative<Ramp>(schedule.shape)) {
    detail::require(schedule.epochs >= 1, "promo_steps",
                    "a ramp needs the length of training, at least 1, but it is {}",
                    schedule.epochs);
    detail::require_positive("steps_per_epoch", static_cast<double>(schedule.steps_per_epoch));
  }
}

double PromoSchedule::probability(std::int64_t step) const {
  validate(*this);
  if (const double* fixed = std::get_if<double>(&shape)) {
    return *fixed;
  }
  const std::int64_t epoch = step / steps_per_epoch;
  const double x = std::min(1.0, static_cast<double>(epoch) / static_cast<double>(epochs));
  switch (std::get<Ramp>(shape)) {
  case Ramp::sine:
    return std::sin(std::numbers::pi / 2 * x);
  case Ramp::linear:
    return x;
  case Ramp::phased:
    return x < 0.5 ? 0 : 1;
  case Ramp::exponential:
    return std::expm1(x) / std::expm1(1.0);
  case Ramp::alternating:
    break;
  }
  return static_cast<double>(epoch % 2);
}

bool PromoSchedule::orthogonalizes(std::int64_t step, std::uint64_t seed,
                                   std::int64_t replica) const {
  constexpr std::uint64_t sides = std::uint64_t{1} << 53U;
  const detail::Stream stream{seed, static_cast<std::uint32_t>(replica), detail::Purpose::promo,
                              static_cast<std::uint32_t>(step)};
  return static_cast<double>(detail::uniform_below(stream, 0, sides)) <
         probability(step) * static_cast<double>(sides);
}

} // namespace bbpflow
