// meanfield, volterra, control, check and figure.
#include "support/session.hpp"

#include <nlohmann/json.hpp>

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

using Json = nlohmann::json;

const std::string near = " --dim 2000 --modes 16 --gamma 0.3 --chi0 0.002 --batch 256 ";
const std::string small_check = "check --dim 60 --width 3 --modes 2 --init-scale 0.5 -a 0.75 --eta "
                                "0.01 --batch 2000 --steps 200 --replicas 24 ";

std::string with_seed(const std::string& arguments) {
  return arguments + " --seed " + std::to_string(seed());
}

} // namespace

TEST_SUITE_BEGIN("tools");

TEST_CASE("volterra prints the library's numbers in any clock, and repeats from its record") {
  Session session;
  const Teacher teacher = Teacher::power_law(16, 0.3);
  const VolterraProblem problem(VolterraModel{teacher, 2000, 256}, 0.002 * teacher.strengths());
  const VolterraPoint point =
      solve_volterra(problem, {0, 300}, {Control{0.5, 0.01}}).value().points[1];
  const Outcome steps =
      session.ok("volterra" + near + "--eta 0.01 --steps 0,300 --save-states --out a");
  CHECK(steps.header() == "step,t,tau,risk");
  CHECK(distance(steps.numbers().row(1).transpose(), list({300, 3, point.tau, point.risk})) == 0);
  CHECK(session.ok("volterra --config a/run.json").out == steps.out);
  const Outcome taus = session.ok("volterra --config a/run.json --kernel --mode-scales --taus " +
                                  std::to_string(point.tau));
  CHECK(taus.header().starts_with("step,t,tau,risk,forcing,kernel,chi_1,"));
  CHECK(taus.numbers()(0, 0) == doctest::Approx(300));

  const std::string state = " --state a/states/point-000002.json";
  CHECK(session.ok("volterra --steps 0" + state).numbers()(0, 3) == doctest::Approx(point.risk));
  CHECK(Json::parse(session.ok("spectrum" + state).out)["outliers"].size() == 16);
  const Json summary = Json::parse(read_file(session / "a/volterra.json"));
  CHECK(summary["noise_floor"] == problem.noise_floor({0.5, 0.01}));
  CHECK(summary["front"]["zeta"].get<double>() == doctest::Approx(0.3));
  CHECK(summary["validity"]["aspect"]["value"] == 0.008);

  const Json best =
      Json::parse(session.ok("volterra" + near + "--steps 300 --best both --json --out b").out);
  CHECK(best["eta"] == best_for_horizon(problem, 300).value().control.eta);
  CHECK(session.ok("meanfield --config b/run.json --json=false").numbers()(0, 1) ==
        doctest::Approx(300 * best["eta"].get<double>()));
  CHECK(session.ok("volterra" + near + "--best eta --target-risk 1e-3").numbers()(10, 3) ==
        doctest::Approx(1e-3));
  CHECK(session.run("volterra" + near + "-a 1 --eta 5 --steps 1").status == 1);
}

TEST_CASE("volterra prints coefficients, and takes a table of them") {
  Session session;
  const Outcome printed =
      session.ok("volterra --dim 64 --width 8 --modes 8 --batch 32 --coefficients");
  CHECK(printed.header() == "mode,delta,nu");
  CHECK(printed.numbers()(0, 1) == doctest::Approx(0.406033));
  session.write("own.csv", "Delta;nu;w;chi0\r\n0,5;0;1;4\r\n");
  const Outcome own = session.ok("volterra --mode-table own.csv -a 0 --eta 1 --steps 3 --out own");
  CHECK(own.numbers()(0, 3) == doctest::Approx(0.25));
  session.write("own.csv", "delta,nu,w,chi0\n1,-1,1,1\n");
  CHECK(session.ok("volterra --config own/run.json").out == own.out);
  session.refuses("meanfield --config own/run.json", "only volterra");
  session.refuses("volterra --mode-table own.csv --steps 3", "own.csv: the column nu");
  session.refuses("volterra --steps 3", "--chi0: is required");
  session.refuses("volterra --steps 3 --chi0 0", "--chi0");
  session.refuses("volterra --steps 3 --chi0 0.1 --width 3", "P = k");
  session.refuses("volterra --steps 3 --chi0 0.1 --eps 0.1 --kernel", "no forcing or kernel");
  session.refuses("volterra --steps 3 --chi0 0.1 --best a -a 1", "--exponent");
  session.write("momentum.toml", "momentum = 0.9\n");
  session.refuses("volterra --steps 3 --chi0 0.1 --config momentum.toml", "does not model");
}

TEST_CASE("meanfield starts where simulate does") {
  Session session;
  for (const std::string& start : {near, std::string(" --dim 50 --width 3 --modes 2 --separated "),
                                   std::string(" --dim 50 --width 3 --modes 2 --seed 5 "),
                                   std::string(" --init w.csv --modes 2 ")}) {
    const Outcome map =
        session.ok("meanfield" + start + "--schedule schedule.csv --steps 0,5 --out m --overwrite");
    CHECK(map.header().starts_with("step,t,risk,r_1,r_2"));
    const std::string trained = session.ok("simulate" + start + "--steps 0 --replicas 1").out;
    CHECK(map.numbers()(0, 2) ==
          doctest::Approx(std::stod(trained.substr(trained.find("\n0,0,") + 5))));
    CHECK(session.ok("meanfield --config m/run.json").out == map.out);
  }
  CHECK(contains(session.ok("meanfield -a 0 --steps 1").err, "Outside the theory's range"));
  session.refuses("meanfield --steps 1 --separated --chi0 0.1", "drop one");
}

TEST_CASE("control writes a schedule that the other commands take") {
  Session session;
  const std::string problem = near + "--eta 0.05 --steps 200 ";
  const std::string control = "control --theory volterra" + problem;
  const Outcome schedule = session.ok(control + "--confirm --replicas 2 --out c");
  CHECK(schedule.header() == "t,a");
  CHECK(session.ok("control --config c/run.json").out == schedule.out);
  const Json summary = Json::parse(read_file(session / "c/control.json"));
  CHECK(read_matrix(session / "c/knots.csv").rows() == 33);
  CHECK(summary["gain"] > 0);
  const std::string replay = "--schedule c/control.csv ";
  CHECK(session.ok("volterra" + problem + replay).numbers()(0, 3) == summary["risk"]);
  CHECK(session.ok("simulate" + problem + replay + "--replicas 2").numbers()(0, 2) ==
        doctest::Approx(summary["simulation"]["risk"]["value"].get<double>()));
  session.ok("meanfield" + problem + replay);
  session.ok("flow --dim 20 --width 3 --modes 2 --times 1 " + replay);
  session.ok("exits --dim 20 --width 3 --modes 2 --times 1 --replicas 2 " + replay);

  const Matrix fixed = session.ok(control + "--rule fixed").numbers();
  CHECK((fixed.col(1).array() == summary["fixed"]["a"].get<double>()).all());
  session.ok("control --dim 100 --width 2 --modes 2 --init-scale 0.1 --steps 60 --contacts capture "
             "--rule boltzmann");
  session.ok("simulate" + near + "--steps 3 --replicas 2 --feedback blockwise --out f");
  CHECK(session.run(control + "--most-sweeps 1").status == 1);
  session.refuses("meanfield --config f/run.json", "feedback");
  session.ok("control --modes 2 --chi0 0.01 --eta 0.002 --steps 40 --rule fixed --out few");
  CHECK(contains(read_file(session / "few/run.json"), R"("theory": "meanfield")"));
  session.refuses("control --steps 10", "--width");
  session.refuses("simulate --steps 1 --feedback local -a 0", "--exponent");
}

TEST_CASE("check tells its verdicts apart") {
  Session session;
  const auto links = [&](const std::string& arguments, int status) {
    const Outcome outcome = session.run(with_seed(arguments + " --json"));
    CAPTURE(outcome.err);
    CHECK(outcome.status == status);
    return Json::parse(outcome.out)["links"];
  };
  const Json right = links(small_check + R"(--out c --title "it's \`a\`")", 0);
  for (const char* link : {"flow", "meanfield", "weight", "gradient", "hessian", "exits"}) {
    CAPTURE(link);
    CHECK(right[link] == "agrees");
  }
  CHECK(right["volterra"] == "theory does not apply");
  CHECK(file_size(session / "c/check.png") > 10'000);

  const Json wrong =
      links(small_check + "--links flow,meanfield,exits --theory-eta-factor 1.25", 1);
  CHECK(wrong == Json{{"flow", "disagrees"}, {"meanfield", "disagrees"}, {"exits", "disagrees"}});
  const std::string volterra =
      "check" + near + "--eta 0.005 --steps 100 --replicas 4 --links volterra";
  CHECK(links(volterra, 0)["volterra"] == "agrees");
  CHECK(links(volterra + " --theory-eta-factor 0.75", 1)["volterra"] == "disagrees");
  CHECK(links(volterra + " --replicas 1", 0)["volterra"] == "too noisy");
  CHECK(links(volterra + " --links hessian", 0)["hessian"] == "not run");
  CHECK(contains(session.ok(volterra + " --momentum 0.5 --out d").out, "no momentum"));
  session.refuses(volterra + " --links everything", "must name flow, meanfield");
}

TEST_CASE("a recipe of your own chains its runs, and a faulty one is named") {
  Session session;
  const std::string runs = R"(
[[run]]
name = "plan"
command = "control"
theory = "volterra"

[[run]]
name = ["planned", "louder"]
command = "volterra"
schedule = "plan/control.csv"
batch = [1024, 16]
)";
  const std::string head =
      "chi0 = 0.001\nsteps = 50\nplot = \"plot 'planned/volterra.csv' using 'step':'risk'\"\n";
  session.write("mine.toml", head + runs);
  CHECK(session.ok("figure mine.toml --format svg --out 'a b'").out == "a b/mine/figure.svg\n");
  CHECK(
      read_file(session / "a b/mine/louder/volterra.csv") ==
      session
          .ok("volterra --chi0 0.001 --steps 50 --batch 16 --schedule 'a b/mine/plan/control.csv'")
          .out);
  session.refuses("figure mine.toml --out 'a b'", "already exists");
  session.refuses("figure 13", "12-dimension");
  session.write("bad.toml", head + runs + "eta = [1]\n");
  session.refuses("figure bad.toml", "eta has 1 values for 2 names");
  session.write("bad.toml", head + "[[run]]\nname = '../up'\ncommand = 'flow'\n");
  session.refuses("figure bad.toml", "run name");
}

TEST_SUITE_END();

TEST_CASE("every built-in figure is drawn" * doctest::test_suite("studies")) {
  CHECK(std::ranges::count(Session().ok("figure all").out, '\n') == 12);
}

TEST_CASE("a million modes over twelve decades take under a gigabyte" *
          doctest::test_suite("memory")) {
  const Outcome outcome =
      Session().ok("volterra --dim 1e8 --modes 1e6 --chi0 1e-6 --eta 1e-4 --steps 1:1e12:121:log");
  MESSAGE("kilobytes: ", outcome.peak_kilobytes);
  CHECK(outcome.peak_kilobytes < 1'000'000);
}

TEST_CASE("on the documented cases check agrees, and disagrees with a wrong step size" *
          doctest::test_suite("studies")) {
  Session session;
  for (const std::string name : {"check.toml", "check-near.toml", "showcase.toml --steps 300"}) {
    std::map<std::string, int> counts;
    for (std::uint64_t trial = 0; trial < 20; ++trial) {
      const std::string command = "check --json --config " BBPFLOW_SOURCE "/figures/" + name +
                                  " --seed " + std::to_string((20 * seed()) + trial);
      const auto verdict = [&](const std::string& more) {
        return Json::parse(session.run(command + more).out)["verdict"].get<std::string>();
      };
      ++counts["right " + verdict("")];
      ++counts["wrong " +
               verdict(std::string(" --links flow,meanfield,volterra --theory-eta-factor ") +
                       (trial % 2 == 0 ? "1.25" : "0.75"))];
    }
    MESSAGE(name, ": ", Json(counts).dump());
    CHECK(counts["right agrees"] >= 19);
    CHECK(counts["wrong disagrees"] == 20);
  }
}
