#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

const RandomStart start{Teacher::power_law(2, 1), 40, 5, 0.3};

CampaignResult finished(const Campaign& campaign) {
  const Scratch folder;
  run_campaign(campaign, folder / "");
  return merge_campaign({folder / ""});
}

std::string tables(const CampaignResult& result) {
  return point_table(result).csv() + curve_table(result).csv() + exit_table(result).csv();
}

} // namespace

TEST_SUITE_BEGIN("experiments");

TEST_CASE("a campaign's point is what simulate and compare_exits give") {
  const ExitOptions options{.simulation = {.batch = 200, .replicas = 21, .seed = seed()}};
  const CampaignResult result =
      finished({.points = {{.start = start, .options = options, .steps = {0, 30}},
                           {.start = start, .options = options, .times = {0.9, 1.2}},
                           {.start = start.draw(seed()), .options = options, .times = {2}}}});

  std::vector<double> risks(21);
  const auto keep = [&](Index replica, Index, double, const FrameState& state) {
    risks[replica] = state.risk();
  };
  const Estimate risk =
      simulate(start, {30}, options.simulation, {.state = keep}).value().points[0].risk;
  std::ranges::sort(risks);
  const Distribution found = result.points[0].curve.at(1).observables.at(0);
  CHECK(found.mean.value == risk.value);
  CHECK(found.mean.standard_error == risk.standard_error);
  CHECK(distance(list({found.quantiles.begin(), found.quantiles.end()}),
                 list({risks[1], risks[5], risks[10], risks[15], risks[19]})) < 1e-14);

  CHECK(result.points[1].curve.at(0).step == 30);
  CHECK(exit_table({result.points[1].exits}).csv() ==
        exit_table({compare_exits(start, {1.2}, options).value()}).csv());
  CHECK(exit_table({result.points[2].exits}).csv() ==
        exit_table({compare_exits(start.draw(seed()), {2}, options).value()}).csv());
}

TEST_CASE("a campaign times the gradient and the Hessian as compare_exits does") {
  const RandomStart neuron{Teacher(list({1})), 20, 1, 0.3};
  for (const MatrixKind matrix : {MatrixKind::gradient, MatrixKind::hessian}) {
    const ExitOptions options{
        .simulation = {.policy = Control{1, 0.01}, .replicas = 2, .seed = seed()},
        .matrix = matrix};
    const CampaignResult result =
        finished({.points = {{.start = neuron, .options = options, .times = {1.5}}}});
    CHECK(crossing_table({result.points[0].exits}).csv() ==
          crossing_table({compare_exits(neuron, {1.5}, options).value()}).csv());
  }
}

TEST_CASE("a campaign leaves out and counts the replicas that diverge, on both sides") {
  const Policy reckless([](double time, const Policy::CurrentState& state) {
    return Control{1, time == 0 && state().factor()(0, 0) > 0 ? 1e9 : 0.05};
  });
  const SimulationOptions options{.policy = reckless, .replicas = 30, .seed = seed()};
  Index doomed = 0;
  for (Index replica = 0; replica < options.replicas; ++replica) {
    doomed += start.draw(seed(), replica).factor()(0, 0) > 0 ? 1 : 0;
  }
  const PointResult point =
      finished({.points = {{.start = start, .options = {options}, .times = {0, 1}}}}).points[0];
  CHECK(point.diverged == doomed);
  CHECK(point.status.code == Status::Code::diverged);
  CHECK(point.curve.at(0).replicas == 30);
  CHECK(point.curve.at(1).replicas == 30 - doomed);
  CHECK(point.curve[1].observables[0].quantiles.back() < 3);
  CHECK(std::ssize(point.exits.theory.value().replicas) == 30 - doomed);
  CHECK(std::ssize(point.exits.simulation.value().replicas) == 30 - doomed);
}

TEST_CASE("a replica interrupted after any step goes on bit for bit") {
  Matrix uneven = start.draw(seed()).factor();
  uneven.col(0) *= 1e-7;
  uneven.col(1) = uneven.col(2) + 1e-7 * uneven.col(1);
  Campaign campaign{.axes = {"case"}};
  for (auto [from, options] : std::vector<std::pair<Start, SimulationOptions>>{
           {start, {.policy = Schedule({0, 1}, {1, 0}, {0.1, 0.03}), .engine = Engine::reduced}},
           {start, {.momentum = 0.9, .nesterov = true, .precision = Precision::float32}},
           {start, {.filter = NewtonSchulzFilter{}, .dataset_size = 170}},
           {FrameState(start.teacher, 40, uneven), {.engine = Engine::reduced}},
           {FrameState(start.teacher, 40, Random().normal(2, 5)), {.engine = Engine::reduced}}}) {
    options.batch = 50;
    options.replicas = 1;
    options.seed = seed();
    options.threads = 1;
    campaign.points.push_back({{"x"}, from, {options}, {}, {0, 0.2, 0.6}});
  }

  for (const ProbeRule probe : {ProbeRule::frozen, ProbeRule::fresh}) {
    const ExitOptions options{
        .simulation = {.policy = Control{1, 0.05}, .replicas = 1, .seed = seed(), .threads = 1},
        .matrix = MatrixKind::gradient,
        .probe = probe};
    campaign.points.push_back({{"x"}, start, options, {}, {3}});
  }

  const Scratch folder;
  int calls = 0;
  const CampaignOptions fragile{.checkpoint_seconds = 0, .progress = [&](double) {
                                  if (++calls % 2 == 0) {
                                    throw std::domain_error("interrupted");
                                  }
                                }};
  for (bool done = false; !done;) {
    try {
      run_campaign(campaign, folder / "", fragile);
      done = true;
    } catch (const std::domain_error&) {
      REQUIRE(calls < 1000);
    }
  }
  CHECK(calls > 150);
  CHECK(tables(merge_campaign({folder / ""})) == tables(finished(campaign)));
}
