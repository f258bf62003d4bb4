#include "support/testing.hpp"

#include <fmt/core.h>

#include <numeric>

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

ControlProblem near_teacher(Index dim, Index modes, double gamma, Index batch, double chi0,
                            Index steps, double eta) {
  const Teacher teacher = Teacher::power_law(modes, gamma);
  return {VolterraProblem(VolterraModel{teacher, dim, batch}, chi0 * teacher.strengths()), steps,
          eta};
}

ControlProblem many_modes() {
  return near_teacher(4000, 64, 0.75, 512, 0.004, 1500, 0.1);
}

ControlProblem narrow(const Cost& cost, Index steps = 120) {
  return {MeanFieldProblem{RandomStart{Teacher::power_law(2, 1), 200, 3, 0.2}.draw(1), 2000}, steps,
          0.025, cost};
}

Schedule wavy(const ControlProblem& problem, Index knots, double centre) {
  Random random;
  std::vector<double> exponents(knots);
  std::ranges::generate(exponents, [&] { return centre + random.uniform(-0.1, 0.1); });
  return {knot_times(problem, knots), exponents};
}

/// The gradient's distance from central differences of `value`, over its largest entry.
double gradient_error(const Vector& gradient, const Schedule& schedule,
                      const std::function<double(const Schedule&)>& value) {
  const auto nudged = [&](Index knot, double by) {
    std::vector<double> exponents = schedule.exponents();
    exponents[knot] += by;
    return value({schedule.times(), exponents});
  };
  const Vector differences = Vector::NullaryExpr(gradient.size(), [&](Index knot) {
    return (nudged(knot, 1e-5) - nudged(knot, -1e-5)) / 2e-5;
  });
  return distance(differences, gradient) / gradient.lpNorm<Eigen::Infinity>();
}

Denoiser with_ratio(const std::function<double(double)>& ratio) {
  const Eigen::ArrayXd logarithms = Eigen::ArrayXd::LinSpaced(81, -4, 4);
  return {logarithms.exp(), (-0.2 * (logarithms + 1).square()).exp(),
          logarithms.exp().unaryExpr(ratio)};
}

} // namespace

TEST_SUITE_BEGIN("control");

TEST_CASE("a log-linear ratio returns its own slope, by every route") {
  for (const double slope : {-0.3, 0.0, 0.37, 1.0, 1.5}) {
    CAPTURE(slope);
    const Denoiser denoiser = with_ratio([&](double value) { return 7 * std::pow(value, slope); });
    const double clipped = std::clamp(slope, 0.0, 1.0);
    CHECK(std::abs(denoiser.best_exponent() - clipped) < 1e-4);
    CHECK(std::abs(denoiser.projection().whole.slope - slope) < 1e-12);
    CHECK(denoiser.projection().blocks.size() == 1);
    if (slope == clipped) {
      CHECK(std::abs(denoiser.cost(slope)) < 1e-12);
      CHECK(denoiser.signal_scale(slope) == doctest::Approx(denoiser.bulk_scale(slope)));
      CHECK(denoiser.full_filter().map(2.5, slope) == doctest::Approx(std::pow(2.5, slope)));
    }
  }
  // Smoothing a ratio's measures keeps its slope, away from their ends.
  const Vector values = Eigen::ArrayXd::LinSpaced(400, -12, 12).exp();
  const Vector masses = (-0.125 * values.array().log().square()).exp();
  const Vector signal = masses.array() * values.array().pow(0.4);
  CHECK(std::abs(Denoiser::smoothed({{values, signal}, {values, masses}}, 0.1).best_exponent() -
                 0.4) < 2e-3);
}

TEST_CASE("a bent ratio splits into blocks, whose filter beats any one power") {
  const Denoiser denoiser = with_ratio([](double value) { return std::min(value, 1.0); });
  const AmpProjection projection = denoiser.projection();
  REQUIRE(projection.blocks.size() == 2);
  CHECK(projection.blocks[0].slope == doctest::Approx(1));
  CHECK(std::abs(projection.blocks[1].slope) < 1e-9);
  CHECK(projection.whole.curvature < 0);
  const auto quotient = [&](const CustomFilter& filter) {
    return denoiser.quotient([&](double value) { return filter.map(value, 0.5); });
  };
  CHECK(quotient(denoiser.full_filter()) == doctest::Approx(1));
  CHECK(quotient(denoiser.blockwise_filter()) > 0.999);
  CHECK(std::exp(-denoiser.cost(denoiser.best_exponent())) < 0.9);
  const double slope = (denoiser.cost(0.6 + 1e-5) - denoiser.cost(0.6 - 1e-5)) / 2e-5;
  CHECK(slope == doctest::Approx(2 * (denoiser.bulk_scale(0.6) - denoiser.signal_scale(0.6))));
}

TEST_CASE("the measures of a state are those of its sampled gradients") {
  const Teacher teacher = Teacher::power_law(6, 0.5);
  const FrameState state =
      SeparatedState::near_teacher(teacher, 400, 1e-3 * teacher.strengths()).frame();
  const Index batch = 4000;
  const Matrix turning = state.gradient();
  RunningMean residues;
  RunningMean values;
  for (Index draw = 0; draw < 40; ++draw) {
    const Matrix sample = sampled_gradient(state, {.samples = batch, .seed = seed(), .draw = draw});
    const Matrix polar = muon(sample, 0).topRows(turning.rows());
    residues.add(polar.cwiseProduct(turning).sum());
    values.add(singular_values(sample).sum());
  }
  // <G, U V^T> is the sum of sigma times the residues, and the nuclear norm that of sigma.
  const SignalAndBulk measures = signal_and_bulk(state, batch);
  CHECK(relative_error(measures.signal.weights.dot(measures.signal.values),
                       residues.estimate().value) < 0.05);
  CHECK(relative_error(measures.bulk.weights.dot(measures.bulk.values), values.estimate().value) <
        0.05);

  const FrameState wide = random_state(300, 40, 3, 0.3);
  const Spectrum spectrum = gradient_spectrum(wide, {{.density_points = 64}}).value();
  CHECK(signal_and_bulk(spectrum, 40).bulk.weights.sum() ==
        doctest::Approx(40 + std::ssize(spectrum.outliers)).epsilon(0.02));
}

TEST_CASE("Boltzmann's rule tends to the hard minimiser, and its diagnostics are Gaussian ones") {
  const Denoiser denoiser = with_ratio([](double value) { return std::pow(value, 0.2); });
  const Situation now{
      [&]() -> const Denoiser& { return denoiser; }, {}, [](double a) { return std::exp(-3 * a); }};
  const double hard = hard_rule({1})(now);
  CHECK(boltzmann_rule({1, 0})(now) == doctest::Approx(0.5));
  double last = 1;
  for (const double beta : {1.0, 10.0, 100.0, 1e3}) {
    CHECK(std::abs(boltzmann_rule({1, beta})(now) - hard) <
          std::exchange(last, std::abs(boltzmann_rule({1, beta})(now) - hard)));
  }
  CHECK(std::abs(boltzmann_rule({1, 1e9})(now) - hard) < 1e-4);

  const GibbsLaw law =
      gibbs_law({.price = [](double a) { return (a - 0.4) * (a - 0.4); }}, {0, 5000});
  CHECK(law.mean == doctest::Approx(0.4));
  CHECK(law.spread == doctest::Approx(0.01).epsilon(1e-4));
  CHECK(law.affine_error == doctest::Approx(std::sqrt(0.5)).epsilon(1e-3));

  const ControlProblem problem = many_modes();
  const auto exponents = [&](const Rule& rule) {
    return list(follow_rule(problem, rule).value().schedule.exponents());
  };
  CHECK(distance(exponents(boltzmann_rule({0.1, 1e7})), exponents(hard_rule())) < 3e-3);
  CHECK(distance(exponents(boltzmann_rule({0.1, 1})), exponents(hard_rule())) > 0.03);
}

TEST_CASE("the Volterra costate gives the gradient of the adaptive solver's risk") {
  for (const ControlProblem& problem :
       {many_modes(), near_teacher(50'000, 500, 1.2, 64, 1e-3, 20'000, 0.01)}) {
    const Schedule schedule = wavy(problem, 7, 0.7);
    const double error = gradient_error(
        cost_gradient(problem, schedule, {.substeps = 2000}).value().gradient, schedule,
        [&](const Schedule& trial) {
          const VolterraOptions options{
              {trial, {.eta = problem.eta}}, Clock::steps, 1e-13, Precision::extended};
          return std::log(solve_volterra(std::get<0>(problem.theory),
                                         {static_cast<double>(problem.steps)}, options)
                              .value()
                              .points[0]
                              .risk);
        });
    MESSAGE("relative error: ", error);
    CHECK(error < 1e-5);
  }
}

TEST_CASE("the mean field's costate gives the gradient of each cost, and of contact times") {
  const auto check_cost = [](const ControlProblem& problem, double centre) {
    const Schedule schedule = wavy(problem, 4, centre);
    const double error = gradient_error(
        cost_gradient(problem, schedule).value().gradient, schedule, [&](const Schedule& trial) {
          return predict_cost(problem, {trial, {.eta = problem.eta}}).value().cost;
        });
    MESSAGE("relative error: ", error);
    CHECK(error < 1e-5);
  };
  check_cost(narrow({.risk = 2, .contacts = {{Margin::capture}}}), 0.5);
  for (const Margin margin : all_margins) {
    CAPTURE(std::string(margin_name(margin)));
    check_cost(narrow({.log_risk = 0, .margins = {{margin}}, .softness = 0.5}, 50), 0.5);
  }

  const ControlProblem problem = narrow({});
  const Schedule schedule = wavy(problem, 5, 0.3);
  for (const Margin margin : {Margin::weight, Margin::capture}) {
    // The contact of mode 2, from the map's own states.
    const auto contact = [&](const Schedule& trial) {
      std::vector<Index> steps(problem.steps + 1);
      std::iota(steps.begin(), steps.end(), 0);
      CrossingTracker tracker;
      const auto look = [&](Index, double time, const FrameState& state) {
        tracker.observe(time, margins(margin, state));
      };
      REQUIRE(solve_mean_field(std::get<1>(problem.theory).start, steps,
                               {{trial, {.eta = problem.eta}}, 0, 2000}, {look})
                  .ok());
      return tracker.crossings()[1].at(0).time;
    };
    const Sensitivity found = contact_sensitivity(problem, schedule, margin, 1).value();
    CHECK(found.value == doctest::Approx(contact(schedule)));
    MESSAGE("relative error: ", gradient_error(found.gradient, schedule, contact));
    CHECK(gradient_error(found.gradient, schedule, contact) < 1e-5);
  }
}

TEST_CASE("on one mode the sweep finds the value function of (6.5)") {
  const ControlProblem problem = near_teacher(200, 1, 0, 50, 0.01, 40, 0.01);
  const auto& volterra = std::get<0>(problem.theory);
  // Backward induction on a grid of log q, with the exact flow of u = q^((1 - a)/2) at each a.
  const Index points = 2001;
  const double top = std::log(volterra.initial_risk()) + 0.1;
  const double spacing = 10.0 / (points - 1);
  const Vector grid = Vector::LinSpaced(points, top - 10, top);
  const int slices = 100;
  const double length = 0.4 / slices;
  std::vector<std::pair<double, ModeCoefficients>> choices;
  for (const double exponent : Vector::LinSpaced(100, 0, 0.9999).eval()) {
    choices.emplace_back(exponent, volterra.model()->coefficients(exponent));
  }
  const auto read = [&](const Vector& values, double x) {
    const double place = std::clamp((x - grid[0]) / spacing, 0.0, points - 1.000001);
    return std::lerp(values[static_cast<Index>(place)], values[static_cast<Index>(place) + 1],
                     place - std::floor(place));
  };
  Matrix moves(points, choices.size());
  for (Index choice = 0; const auto& [exponent, coefficients] : choices) {
    const double power = (1 - exponent) / 2;
    const auto slope = [&, &rates = coefficients](double, const Matrix& x) -> Matrix {
      const Eigen::ArrayXd speed = (-power * x.array()).exp();
      return speed * (2 * problem.eta * rates.volatility[0] * speed - 2 * rates.drift[0]);
    };
    moves.col(choice++) = integrate(slope, grid, length, 40);
  }
  Vector values = grid;
  for (int slice = 0; slice < slices; ++slice) {
    values =
        moves.unaryExpr([&](double x) { return std::isfinite(x) ? read(values, x) : HUGE_VAL; })
            .rowwise()
            .minCoeff()
            .eval();
  }

  const ControlSolution solution = optimal_schedule(problem).value();
  const double on_grid = read(values, top - 0.1);
  MESSAGE("sweep ", solution.prediction.cost, ", grid ", on_grid, ", best constant ",
          solution.fixed.prediction.cost);
  CHECK(std::abs(solution.prediction.cost - on_grid) < 0.01); // 1 % of the risk
  CHECK(solution.fixed.prediction.cost > on_grid + 0.05);
}

TEST_CASE("optimal schedules converge on random problems, and no rule beats them") {
  Random random;
  for (int trial = 0; trial < 12; ++trial) {
    const Index modes = std::lround(std::exp(random.uniform(2, 7)));
    ControlProblem problem =
        near_teacher(100 * modes, modes, random.uniform(0.2, 2), random.between(16, 2000), 1e-3,
                     std::lround(std::exp(random.uniform(0, 9))), 1);
    problem.eta = std::get<0>(problem.theory).stability_limit(1) * std::exp(random.uniform(-7, -2));
    CAPTURE(trial);
    const ControlSolution best = optimal_schedule(problem).value();
    const double slack = 1e-3 * std::max(1.0, std::abs(best.prediction.cost));
    CHECK(best.prediction.cost <= best.fixed.prediction.cost + slack);
    for (const Rule& rule : {local_rule(), hard_rule({0})}) {
      CHECK(best.prediction.cost <= follow_rule(problem, rule).partial().prediction.cost + slack);
    }
  }
}

TEST_CASE("a local rule's schedule is what the rule chooses along it") {
  ControlProblem problem = many_modes();
  problem.steps = 5000;
  const Schedule schedule = follow_rule(problem, local_rule()).value().schedule;
  const auto compare = [&](Index knot, const Situation& now) {
    CHECK(std::abs(local_rule()(now) - schedule.exponents()[knot]) < 0.05);
  };
  CHECK(visit_knots(problem, schedule, compare).ok());
}

TEST_CASE("a sweep that does not converge says so, and bad problems are refused") {
  const auto cut_short = optimal_schedule(many_modes(), {.most_sweeps = 2});
  CHECK(contains(cut_short.status().message, "did not converge after 2"));
  CHECK(cut_short.partial().prediction.cost < cut_short.partial().fixed.prediction.cost);
  CHECK(follow_rule(many_modes(), hard_rule(), {.most_sweeps = 1}).status().code ==
        Status::Code::unresolved);

  ControlProblem problem = many_modes();
  problem.cost.margins = {{Margin::weight}};
  CHECK_REFUSED(optimal_schedule(problem), "need the mean field");
  CHECK_REFUSED(optimal_schedule({MeanFieldProblem{random_state(300, 72, 5)}, 100}),
                "P (k + (P + 1)/2)");
  CHECK_REFUSED(optimal_schedule(narrow({.log_risk = 0})), "no part");
  CHECK_REFUSED(simulate(random_state(30, 3, 2), {1}, {closed_loop(hard_rule(), {})}),
                "future price");
}

TEST_CASE("rules and denoising filters run in closed loop") {
  const Teacher teacher = Teacher::power_law(12, 2);
  const FrameState start =
      SeparatedState::near_teacher(teacher, 300, 1e-3 * teacher.strengths()).frame();
  const auto now = [&] { return FrameState(start); };
  CHECK(closed_loop(adiabatic_rule(), {}).at(0, now).exponent == doctest::Approx(0.2)); // (4.7)
  CHECK(closed_loop(local_rule(), {.batch = 10}).at(0, now).exponent == 1);
  const auto closer = [&] {
    return SeparatedState::near_teacher(teacher, 300, 1e-9 * teacher.strengths()).frame();
  };
  CHECK(closed_loop(local_rule(), {.batch = 1'000'000'000'000}).at(0, closer).exponent < 1e-3);

  // A step under the policy's filter is one under that filter as the run's own.
  const Policy policy = closed_loop(DenoisingFilter::blockwise, 0.5, {0.01, 5000});
  Replica looped(start, {.policy = policy, .batch = 5000});
  Replica plain(start,
                {.policy = Control{0.5, 0.01}, .filter = *policy.at(0, now).filter, .batch = 5000});
  REQUIRE((looped.step() && plain.step()));
  CHECK(distance(looped.state().factor(), plain.state().factor()) < 1e-12);
  CHECK(looped.state().risk() < start.risk());
  CHECK_REFUSED(solve_mean_field(start, {1}, {policy}), "sets a filter");
}

TEST_SUITE_END();

TEST_CASE("the optimal schedule gains 6 % in prediction, and training confirms it" *
          doctest::test_suite("law")) {
  const ControlProblem problem = many_modes();
  const ControlSolution solution = optimal_schedule(problem).value();
  CHECK(solution.prediction.risk < 0.94 * solution.fixed.prediction.risk);
  const Confirmation trained = confirm(problem, solution, {.replicas = 4, .seed = seed()}).value();
  const Estimate gain = trained.scheduled.gain_over(trained.fixed);
  CHECK(gain.value > 10 * gain.standard_error.value());
  CHECK(std::abs(gain.value - (solution.fixed.prediction.cost - solution.prediction.cost)) < 0.01);
}

TEST_CASE("every rule on three problems" * doctest::test_suite("studies")) {
  const Teacher steep = Teacher::power_law(6, 1.5);
  for (const ControlProblem& problem :
       {many_modes(),
        ControlProblem{
            MeanFieldProblem{RandomStart{Teacher::power_law(3, 1), 500, 4, 0.1}.draw(1), 500},
            600,
            0.04,
            {.log_risk = 0.2, .contacts = {{Margin::capture, 5}}}},
        ControlProblem{
            MeanFieldProblem{
                SeparatedState::near_teacher(steep, 1000, 0.02 * steep.strengths()).frame(), 1000},
            200, 0.008}}) {
    const SimulationOptions training{.replicas = 16, .seed = seed()};
    const auto trained = [&](const Policy& policy) {
      SimulationOptions options = training;
      options.policy = policy;
      return simulate_cost(problem, options);
    };
    const FixedControl fixed = best_fixed(problem).value();
    const SimulatedCost baseline = trained(fixed.control).value();
    std::string table =
        fmt::format("\nbest a = {:.3f}: cost {:.3f}, trained {:.3f}", fixed.control.exponent,
                    fixed.prediction.cost, baseline.cost.value);
    const auto row = [&](const std::string& name, const Policy& policy, double predicted) {
      const auto result = trained(policy);
      const Estimate gain = result.ok() ? result.value().gain_over(baseline) : Estimate{-HUGE_VAL};
      table +=
          fmt::format("\n{}: {:+.3f}, {:+.3f} +- {:.3f}", name, fixed.prediction.cost - predicted,
                      gain.value, gain.standard_error.value_or(0));
      return gain;
    };
    const auto scheduled = [&](const std::string& name, const Result<ControlSolution>& result) {
      return row(name + (result.ok() ? "" : " (not converged)"),
                 {result.partial().schedule, {.eta = problem.eta}},
                 result.partial().prediction.cost);
    };
    const FixedControl pair = best_fixed(problem, true).value();
    row(fmt::format("best a = {:.3f} and eta = {:.3g}", pair.control.exponent, pair.control.eta),
        pair.control, pair.prediction.cost);
    const Estimate gain = scheduled("optimal", optimal_schedule(problem));
    scheduled("hard", follow_rule(problem, hard_rule()));
    scheduled("Boltzmann", follow_rule(problem, boltzmann_rule()));
    const auto* mean_field = std::get_if<MeanFieldProblem>(&problem.theory);
    const ClosedLoop loop{problem.eta, mean_field != nullptr ? mean_field->batch : 512};
    for (const auto& [name, rule] :
         {std::pair{"local", local_rule()}, {"AMP", amp_rule()}, {"adiabatic", adiabatic_rule()}}) {
      row(name, closed_loop(rule, loop), follow_rule(problem, rule).partial().prediction.cost);
    }
    row("blockwise", closed_loop(DenoisingFilter::blockwise, fixed.control.exponent, loop), NAN);
    row("full", closed_loop(DenoisingFilter::full, fixed.control.exponent, loop), NAN);
    MESSAGE(table);
    CHECK(gain.value > 3 * gain.standard_error.value_or(HUGE_VAL));
  }
}
