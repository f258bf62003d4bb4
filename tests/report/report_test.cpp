#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

TEST_SUITE_BEGIN("report");

TEST_CASE("tables keep every digit, leave gaps empty and quote text") {
  Table table({"name", "x", "n"});
  table.add(std::string("a, \"b\""), 0.1 + 0.2, Index{3})
      .add(std::string("c"), std::optional<double>());
  CHECK_REFUSED(table.csv(), "2 of 3 cells");
  CHECK(table.add(HUGE_VAL).csv() == "name,x,n\n\"a, \"\"b\"\"\",0.30000000000000004,3\nc,,inf\n");
}

TEST_CASE("a result folder replaces nothing unless asked, and nothing until the end") {
  Scratch scratch;
  scratch.write("old.csv", "old");
  scratch.write("notes.txt", "mine");
  const std::vector<std::string> names{"old.csv", "new.csv"};
  CHECK_REFUSED(ResultFolder(scratch / "", names, false), "old.csv already exists");
  write_file(ResultFolder(scratch / "", names, true).staging() / "old.csv", "abandoned");
  CHECK(read_file(scratch / "old.csv") == "old");
  {
    ResultFolder folder(scratch / "", names, true);
    write_file(folder.staging() / "new.csv", "new");
    folder.commit();
  }
  CHECK(read_file(scratch / "new.csv") == "new");
  CHECK(read_file(scratch / "notes.txt") == "mine");
  CHECK(std::ranges::distance(std::filesystem::directory_iterator(scratch / "")) == 2);
}

TEST_CASE("of two runs in one folder, the later keeps its results aside") {
  Scratch scratch;
  ResultFolder folder(scratch / "", {"a.csv"}, false);
  write_file(folder.staging() / "a.csv", "later");
  scratch.write("a.csv", "earlier");
  CHECK_REFUSED(folder.commit(), "are kept in");
  CHECK(read_file(scratch / "a.csv") == "earlier");
  CHECK(read_file(folder.staging() / "a.csv") == "later");
}

TEST_CASE("the figure is drawn in every format, with either side missing or nothing visible") {
  const SimulationOptions training{
      .policy = Control{1, 0.1}, .batch = 200, .replicas = 2, .seed = seed()};
  SimulationOptions with_momentum = training;
  with_momentum.momentum = 0.5;
  for (const auto& [scale, options] : {std::pair{0.1, ExitOptions{training}},
                                       {0.1, {training, false}},
                                       {0.1, {with_momentum}},
                                       {0.0, {training}}}) {
    const Scratch scratch;
    const RandomStart start{Teacher::power_law(9, 1), 30, 6, scale};
    write_exit_report({compare_exits(start, {0, 1, 2, 4}, options).value()}, scratch / "",
                      {.formats = {"png", "pdf", "svg"}, .log_time = !options.simulate});
    draw_figure(scratch / "exits.gp");
    CHECK(read_file(scratch / "exits.png").starts_with("\x89PNG"));
    CHECK(read_file(scratch / "exits.pdf").starts_with("%PDF"));
    CHECK(contains(read_file(scratch / "exits.svg"), "teacher mode"));
  }
}

TEST_CASE("figures of the gradient and the Hessian are drawn, alone or together, even at W = 0") {
  for (const double scale : {0.3, 0.0}) {
    const FrameState start = random_state(12, 1, 2, scale);
    std::vector<ExitComparison> all;
    for (const MatrixKind matrix : all_matrices) {
      const Scratch scratch;
      const ExitOptions options{.simulation = {.policy = Control{1, 0.01}, .replicas = 1},
                                .matrix = matrix};
      all.push_back(compare_exits(start, {0, 0.02, 0.04}, options).value());
      for (const std::vector<ExitComparison>& shown : {std::vector{all.back()}, all}) {
        write_exit_report(shown, scratch / "", {.formats = {"svg"}});
        draw_figure(scratch / "exits.gp");
        CHECK(contains(read_file(scratch / "exits.svg"), "entry time") ==
              (matrix == MatrixKind::hessian));
      }
      for (Index probes = 0; probes <= 2 && matrix != MatrixKind::weight; probes += 2) {
        const SpectrumOptions one{
            .matrix = matrix, .probes = probes, .density_points = 10 * probes, .nodes = 256};
        write_spectrum_report(compare_spectra(start, one).value(), scratch / "",
                              {.formats = {"svg"}});
        draw_figure(scratch / "spectrum.gp");
        CHECK(contains(read_file(scratch / "spectrum.svg"), "sampled</tspan>") == (probes > 0));
      }
    }
  }
}

TEST_CASE("a title stays text") {
  const Scratch scratch;
  const ExitOptions options{.simulation = {.policy = Control{1}, .replicas = 1}, .simulate = false};
  const std::string title = R"(it's "é" `touch made` @x a_b^c \n 100% #1; {})";
  write_exit_report({compare_exits(random_state(20, 4, 2), {0, 3}, options).value()}, scratch / "",
                    {.formats = {"svg"}, .title = title});
  draw_figure(scratch / "exits.gp");
  CHECK(contains(read_file(scratch / "exits.svg"), title));
  CHECK_FALSE(exists(scratch / "made"));
}
