// Whole comparisons. They need the LibTorch module, but not its headers.
#include "support/image_files.hpp"
#include "support/session.hpp"

#include <thread>

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

LongTailOptions quick_options() {
  LongTailOptions options{.methods = {},
                          .architecture = Mlp{{20, 12}},
                          .imbalance = 10,
                          .epochs = 5,
                          .batch = 32,
                          .hessians = 1,
                          .probes = 4,
                          .replicas = 1,
                          .seed = seed()};
  for (const NetworkOptimizer optimizer : all_network_optimizers) {
    options.methods.push_back({optimizer});
  }
  return options;
}

/// All that a run measures but time.
std::vector<double> numbers_of(const NetworkRun& run) {
  std::vector<double> numbers = run.losses;
  numbers.insert(numbers.end(), run.traces.begin(), run.traces.end());
  numbers.insert(numbers.end(), run.accuracies.begin(), run.accuracies.end());
  numbers.insert(numbers.end(), run.retrained_accuracies.begin(), run.retrained_accuracies.end());
  for (const ClassCurvature& c : run.curvatures) {
    numbers.insert(numbers.end(),
                   {c.largest, c.smallest, c.trace, c.density.values[0], c.density.weights[0],
                    c.sgd.length, c.sgd.cosine, c.muon.length, c.muon.cosine});
  }
  return numbers;
}

std::vector<std::vector<double>> numbers_of(const ImageData& data, const LongTailOptions& options) {
  std::vector<std::vector<double>> all;
  const LongTailComparison comparison = compare_optimizers(data, options).value();
  for (const MethodRuns& method : comparison.methods) {
    for (const NetworkRun& run : method.runs) {
      all.push_back(numbers_of(run));
    }
  }
  return all;
}

} // namespace

TEST_SUITE_BEGIN("networks");

TEST_CASE("every optimiser learns, and each rebalancing helps the rare classes") {
  const ImageData data = noisy_data({1, 4, 4}, 4, 1000, 500);
  LongTailOptions options = quick_options();
  options.imbalance = 30;
  options.epochs = 12;
  options.adam_eta = 0.01;
  options.crt_epochs = 3;
  options.methods.push_back({.loss = Loss::class_balanced});
  options.methods.push_back({.loss = Loss::logit_adjusted});
  const LongTailComparison comparison = compare_optimizers(data, options).value();
  const NetworkRun& plain = comparison.methods[0].runs[0];
  for (const MethodRuns& method : comparison.methods) {
    const NetworkRun& run = method.runs[0];
    CAPTURE(method_label(comparison, method.method));
    CHECK(run.losses.back() < run.losses.front());
    CHECK(run.accuracies[0] > 80);
    CHECK(run.retrained_accuracies.mean() > 60);
    CHECK(run.curvatures[0].smallest < 0);
    CHECK(run.curvatures[0].largest >= run.curvatures[0].density.values.maxCoeff() * (1 - 1e-3));
    CHECK(run.curvatures[0].muon.cosine < 1);
    if (method.method.loss != Loss::cross_entropy) {
      CHECK(run.accuracies[3] > plain.accuracies[3]);
    }
  }
  CHECK(plain.retrained_accuracies[3] > plain.accuracies[3]);
}

TEST_CASE("in a network too, ProMO with probability 0 is SGD, and with 1 Muon") {
  LongTailOptions options = quick_options();
  options.methods = {{NetworkOptimizer::sgd},
                     {.optimizer = NetworkOptimizer::promo, .promo = 0.0},
                     {NetworkOptimizer::muon},
                     {.optimizer = NetworkOptimizer::promo, .promo = 1.0}};
  const auto runs = numbers_of(noisy_data({1, 4, 4}, 4, 100, 10), options);
  CHECK(runs[0] == runs[1]);
  CHECK(runs[2] == runs[3]);
  CHECK(runs[0] != runs[2]);
}

TEST_CASE("neither threads nor interruptions change a bit of a comparison") {
  const ImageData data = noisy_data({3, 6, 6}, 3, 30, 10);
  LongTailOptions options = quick_options();
  options.augment = true;
  options.crt_epochs = 1;
  SUBCASE("MLP") {
    options.replicas = 2;
  }
  SUBCASE("ResNet") {
    options.architecture = ResNet{8};
    options.hessians = 0;
  }
  const auto expected = numbers_of(data, options);
  for (const int threads : {1, 3}) {
    options.threads = threads;
    CHECK(numbers_of(data, options) == expected);
  }

  struct Interrupted {};
  const Scratch scratch;
  options.checkpoints = scratch / "checkpoints";
  options.checkpoint_seconds = 0;
  options.threads = 1;
  for (double limit = 0.07; limit < 1; limit += 0.13) {
    options.progress = [limit](double done) {
      if (done > limit) {
        throw Interrupted{};
      }
    };
    CHECK_THROWS_AS(numbers_of(data, options), Interrupted);
  }
  int reports = 0;
  options.progress = [&](double /*done*/) { ++reports; };
  CHECK(numbers_of(data, options) == expected);
  CHECK(reports <= std::ssize(expected) + 2); // one for each run, and the last epochs
  options.crt_epochs = 2;
  const LongTailComparison remeasured = compare_optimizers(data, options).value();
  CHECK(remeasured.methods[0].runs[0].resumed_epochs == options.epochs);
  options.progress = nullptr;
  const auto folder = std::exchange(options.checkpoints, {});
  CHECK(numbers_of(remeasured.methods[0].runs[0]) == numbers_of(data, options)[0]);
  options.checkpoints = folder;
  options.eta /= 2;
  CHECK(numbers_of(data, options)[0] != expected[0]);
}

TEST_CASE("the longtail command: its tables, a killed run, and its errors") {
  Session session;
  write_idx_files(noisy_data({1, 4, 4}, 4, 100, 10), session / "my data");
  write_cifar_files(noisy_data({3, 32, 32}, 10, 4, 1), session / "cifar");
  const std::string small = "longtail --data 'my data' --imbalance 10 --hidden 8 --batch 32 ";

  const Outcome all =
      session.ok(small + "--epochs 3 --replicas 2 --optimizer sgd,promo --loss ce,la "
                         "--promo-schedule sine,0.5 --ns-iterations 2,5 --crt-epochs 1 "
                         "--hessians all --title '`touch x` é' --out all");
  CHECK(all.out.starts_with("optimizer,loss,many,medium,few,all,"));
  CHECK(std::ranges::count(all.out, '\n') == 21);
  CHECK(std::ranges::count(read_file(session / "all/hessians.csv"), '\n') == 41);
  CHECK(contains(all.err, "promo 0.5 N=2 la"));
  CHECK(file_size(session / "all/longtail.png") > 10'000);
  CHECK(!exists(session / "all/x"));
  session.ok("longtail --config all/run.json --out again");
  CHECK(read_file(session / "again/runs.csv") == read_file(session / "all/runs.csv"));
  session.ok("longtail --data cifar --preset paper --epochs 1 --imbalance 2 --optimizer muon "
             "--replicas 1 --hessians 0 --out paper");
  CHECK(contains(read_file(session / "paper/run.json"), R"("augment": true)"));
  CHECK(std::ranges::count(read_file(session / "paper/overhead.csv"), '\n') == 33);

  const std::string longer =
      small + "--epochs 200 --optimizer promo --replicas 1 --checkpoint-seconds 0.02 --out ";
  const pid_t doomed = session.start(longer + "killed");
  const auto checkpoints = session / "killed/checkpoints";
  while (!exists(checkpoints) ||
         std::distance(std::filesystem::directory_iterator(checkpoints), {}) < 2) {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
  kill(doomed, SIGKILL);
  CHECK(session.finish(doomed).status == -1);
  session.ok(longer + "killed");
  session.ok(longer + "whole");
  CHECK(read_file(session / "killed/epochs.csv") == read_file(session / "whole/epochs.csv"));

  const Outcome diverged = session.run(
      small + "--eta 1e11 --weight-decay 0 --optimizer sgd,adam --epochs 3 --out diverged");
  CHECK(diverged.status == 1);
  CHECK(contains(diverged.err, "diverged at step"));
  CHECK(contains(diverged.out, "sgd,ce,,,,,"));
  CHECK(!contains(diverged.out, "adam,ce,,"));
  session.refuses(small + "--imbalance 1000", "with no samples");
  session.refuses(small + "--optimizer adam --eta 0.01", "--eta");
  session.refuses(small + "--ns-iterations 5,5", "twice");
  session.refuses(small + "--optimizer lion", "--optimizer");
  session.refuses(small + "--ns-iterations 11", "rounding errors");
  session.refuses(small + "--hidden 1e6,1e6", "memory");
}
