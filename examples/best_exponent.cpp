// Does the balance (4.7) give the exponent that reaches a low risk soonest?
#include <bbpflow/bbpflow.hpp>

#include <iostream>

int main() try {
  using namespace bbpflow;
  Table table({"gamma", "balanced_a", "best_a", "best_eta", "steps"});
  for (const double gamma : {2.0, 3.0, 4.0}) {
    const VolterraModel model{Teacher::power_law(10'000, gamma), /*dim=*/1'000'000'000,
                              /*batch=*/1'000'000'000};
    const VolterraProblem problem(model, 1e-3 * model.teacher.strengths());
    const BestConstant best = best_for_target(problem, /*risk=*/1e-13).value();
    table.add(gamma, PowerLaws{gamma, gamma}.best_exponent(), best.control.exponent,
              best.control.eta, best.steps);
  }
  std::cout << table.csv();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
