// The main job: when each mode leaves the weight bulk, as a table and the figure exits.png.
#include <bbpflow/bbpflow.hpp>

#include <iostream>

int main() try {
  using namespace bbpflow;
  const RandomStart start{Teacher::power_law(3, 1.0), /*dim=*/100, /*width=*/25, /*scale=*/0.1};
  const ExitOptions options{
      .simulation = {.policy = Control{0.5, 0.03}, .batch = 2000, .replicas = 8}};
  const Vector times = Vector::LinSpaced(81, 0, 8);

  ResultFolder folder("exit_figure", exit_report_files(), /*overwrite=*/false);
  const ExitComparison exits = compare_exits(start, {times.begin(), times.end()}, options).value();
  write_exit_report({exits}, folder.staging());
  folder.commit();
  draw_figure("exit_figure/exits.gp");
  std::cout << exit_table({exits}).csv();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
