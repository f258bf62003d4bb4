#include "support/session.hpp"

#include <nlohmann/json.hpp>

using namespace bbpflow;
using namespace bbpflow::test;
using Json = nlohmann::json;

namespace {

const std::string small = " --dim 30 --width 4 --modes 2 ";

} // namespace

TEST_SUITE_BEGIN("tools");

TEST_CASE_FIXTURE(Session, "flow prints the reference values, from a teacher in any position") {
  write("moved.csv", "0.5,0.1\n0.1,0.2\n-0.2,0.6\n-0.3,0.1\n");
  write("teacher.txt", "0 0\n0 1\n0 0\n-1 0\n");
  for (const std::string start :
       {"--init w.csv --mu 1,0.5", "--init moved.csv --teacher teacher.txt"}) {
    const Outcome outcome = ok("flow " + start + " -a 0.5 --eps 0.01 --times 0:1:3");
    CHECK(outcome.header() == "t,risk,r_1,r_2");
    CHECK(distance(outcome.numbers().bottomRows(1),
                   Matrix{{1, 0.270746512, 0.928280713, 0.739622089}}) < 1e-8);
  }
}

TEST_CASE_FIXTURE(Session, "simulate prints means and errors at the steps asked for") {
  const Outcome outcome = ok("simulate" + small + "--eta 0.01 --steps 0,1:100:3:log --replicas 3");
  CHECK(outcome.header() == "step,t,risk,risk_se,r_1,r_1_se,r_2,r_2_se");
  CHECK(distance(outcome.numbers().leftCols(2), Matrix{{0, 0}, {1, 0.01}, {10, 0.1}, {100, 1}}) <
        1e-15);
  CHECK(ok("simulate" + small + "--steps 5 --optimizer sgd").out ==
        ok("simulate" + small + "--steps 5 -a 1").out);
}

TEST_CASE_FIXTURE(
    Session, "one seed gives the same bytes on 1, 2 and 3 threads, and another seed does not") {
  for (const std::string command :
       {"simulate --steps 0:20:3", "exits --times 2", "exits --times 2 --matrix gradient"}) {
    const std::string common = command + small + "--replicas 5 ";
    const std::string one = ok(common + "--threads 1").out;
    CHECK(ok(common + "--threads 2").out == one);
    CHECK(ok(common + "--threads 3").out == one);
    CHECK(ok(common + "--seed 18446744073709551615").out != one);
  }
}

TEST_CASE_FIXTURE(Session, "saved states feed the other commands") {
  const Matrix whole = ok("flow" + small + "-a 0 --times 2,5 --save-states --out a").numbers();
  const Matrix resumed = ok("flow --state a/states/point-000001.json -a 0 --times 3").numbers();
  CHECK(distance(resumed.rightCols(3), whole.bottomRightCorner(1, 3)) < 1e-7);

  const Json spectrum =
      Json::parse(ok("spectrum --matrix weight --state a/states/point-000002.json").out);
  const Spectrum expected = weight_spectrum(read_state(*this / "a/states/point-000002.json").state);
  CHECK(spectrum["edges"].get<std::vector<double>>() == expected.edges);
  CHECK(spectrum["outliers"][0]["value"].get<double>() == expected.outliers.at(0).value);
  const Json reduced =
      Json::parse(ok("spectrum --method reduced --state a/states/point-000002.json").out);
  CHECK(relative_error(reduced["outliers"][0]["value"].get<double>(), expected.outliers[0].value) <
        1e-12);
  CHECK(spectrum["outliers"][0]["mode"].get<int>() == 1);

  // With the reduced engine and no momentum, a resumed run is the same run.
  const std::string training = " --replicas 1 --engine reduced --save-states ";
  ok("simulate" + small + training + "--steps 5,8 --out b");
  ok("simulate --state b/states/replica-0001/step-000005.json" + training + "--steps 3 --out c");
  CHECK(distance(read_state(*this / "b/states/replica-0001/step-000008.json").state.gram(),
                 read_state(*this / "c/states/replica-0001/step-000003.json").state.gram()) <
        1e-12);
}

TEST_CASE_FIXTURE(Session,
                  "spectrum prints the reference Hessian, and says when it is out of range") {
  write(
      "state.json",
      R"({"dim": 200, "mu": [1, 0.5], "Q": [[1, 0.2], [0.2, 0.6]], "M": [[0.5, 0.1], [0.2, 0.3]]})");
  const Json hessian = Json::parse(
      ok("spectrum --matrix hessian --state state.json --samples 6400 --density-points 0").out);
  CHECK(distance(list(hessian["edges"].get<std::vector<double>>()), list({-0.9522, 1.4796})) <
        0.005);
  CHECK(hessian["outliers"][4]["kind"].get<std::string>() == "residual");
  CHECK(hessian["outliers"][4]["mode"].get<int>() == 1);
  CHECK(hessian["caveat"].is_null());
  CHECK(contains(ok("spectrum --matrix hessian --nodes 256" + small).err, "small against d"));
}

TEST_CASE_FIXTURE(Session, "run.json alone repeats a run") {
  for (const std::string options :
       {"flow --init w.csv --modes 2 --schedule schedule.csv --times 0:2:5",
        "simulate --init w.csv --mu 1,0.5 --steps 9 --optimizer promo --promo-schedule linear",
        "simulate --init w.csv --mu 1,0.5 --steps 9 --optimizer sam --sam-radius 0.1",
        "simulate --init w.csv --mu 1,0.5 --steps 9 --momentum 0.5 --nesterov --seed 7",
        "simulate --dim 40 --width 3 --steps 9 --optimizer newton-schulz --precision float",
        "spectrum --dim 1e9 --width 5",
        "spectrum --dim 30 --width 2 --modes 2 --matrix hessian --probes 2 --nodes 256",
        "exits --dim 30 --width 4 --times 1 --replicas 1 --matrix weight,gradient --path flow",
        "exits --dim 30 --width 4 --times 3 --replicas 2 --optimizer sgd --format svg"}) {
    CAPTURE(options);
    const std::string first = ok(options + " --out first").out;
    Session elsewhere;
    remove(elsewhere / "w.csv");
    elsewhere.write("run.json", read_file(*this / "first/run.json"));
    rename(*this / "w.csv", *this / "away.csv");
    const std::string command = options.substr(0, options.find(' '));
    CHECK(elsewhere.ok(command + " --config run.json --out again").out == first);
    CHECK(Json::parse(read_file(elsewhere / "again/run.json")) ==
          Json::parse(read_file(elsewhere / "run.json")));
    rename(*this / "away.csv", *this / "w.csv");
    remove_all(*this / "first");
  }
}

TEST_CASE_FIXTURE(Session, "an earlier run's options never stand in for a rule or a model") {
  ok("flow" + small + "-a 0 --times 1 --out a");
  const std::string changes = "--mu 1e-6,5e-7,1e-7 --init-scale 1e-3 --times 2e-3";
  CHECK(ok("flow --config a/run.json " + changes).out ==
        ok("flow --dim 30 --width 4 -a 0 " + changes).out);

  ok("simulate" + small + "--steps 1 --optimizer sgd --out b");
  CHECK(ok("flow --config b/run.json --times 1").out == ok("flow" + small + "-a 1 --times 1").out);
  ok("simulate" + small + "--steps 1 --momentum 0.5 --out c");
  CHECK(contains(run("flow --config c/run.json --times 1").err, "does not model"));
}

TEST_CASE_FIXTURE(Session, "a folder holds only what its run.json describes") {
  ok("flow" + small + "--times 1 --save-states --out a");
  CHECK(contains(run("spectrum --out a --overwrite").err, "a result of `flow`"));
  CHECK(exists(*this / "a/states"));
  ok("flow" + small + "--times 2 --out a --overwrite");
  CHECK_FALSE(exists(*this / "a/states"));
}

TEST_CASE_FIXTURE(Session, "a config file sets options, and the command line overrules it") {
  write("sub/run.toml", "\uFEFF# a comment\r\ninit = '../w.csv'\r\nmu = [1, 0.5]\r\na = 0 # "
                        "Muon\r\ntimes = [0, 1]\r\nbatch = 9\r\n");
  CHECK(ok("flow --config sub/run.toml").out ==
        ok("flow --init w.csv --mu 1,0.5 -a 0 --times 0,1").out);
  CHECK(ok("flow --config sub/run.toml -a 1").out ==
        ok("flow --init w.csv --mu 1,0.5 -a 1 --times 0,1").out);
}

TEST_CASE_FIXTURE(Session, "exits writes its figure and data, and overwrites only when asked") {
  const std::string command =
      "exits" + small + R"(-a 1 --times 4 --replicas 3 --out "it's \`é\` here")";
  const Outcome outcome = ok(command);
  CHECK(outcome.header().starts_with("matrix,mode,t_theory,t_sim,t_sim_se,"));
  CHECK(read_file(*this / "it's `é` here/exits.csv") == outcome.out);
  for (const char* name :
       {"exits.png", "exits.gp", "crossings.csv", "branches_weight_sim.csv", "run.json"}) {
    CHECK(file_size(*this / "it's `é` here" / name) > 0);
  }
  CHECK(run(command).status == 2);
  CHECK(run(command + " --overwrite --batch 0").status == 2);
  CHECK(read_file(*this / "it's `é` here/exits.csv") == outcome.out);
  CHECK(ok(command + " --overwrite --seed 2").out != outcome.out);
  CHECK(contains(ok("exits" + small + "--times 1 --dataset-size 2000").err, "No prediction"));
  CHECK(contains(ok("exits --dim 1e5 --width 8 --modes 2 -a 0 --times 2 --replicas 3").err,
                 "noise as signal"));
}

TEST_CASE_FIXTURE(Session, "a failed computation exits with 1 and prints only sound rows") {
  const Outcome diverged = run("simulate" + small + "-a 1 --eta 50 --steps 0,100");
  CHECK(diverged.status == 1);
  CHECK(contains(diverged.err, "reduce eta"));
  CHECK(diverged.numbers().rows() == 1);
  CHECK(run("exits" + small + "-a 1 --eta 50 --times 1000").status == 1);
  CHECK(run("flow" + small + "-a 0 --eps 0 --times 30").status == 1);
}

TEST_CASE_FIXTURE(Session, "--device cuda uses a sound GPU or none, and never the CPU instead") {
  const std::string simulate = "simulate" + small + "--steps 0:10:3 --batch 50";
  const std::string exits = "exits" + small + "-a 1 --times 1 --replicas 3 --batch 50";
  for (const std::string& command : {simulate, exits}) {
    refuses(command + " --device cuda", "CUDA", "env CUDA_VISIBLE_DEVICES=");
  }
  const std::string fake = with_fake_gpu();
  const Outcome on_gpu = ok(simulate + " --device cuda", fake);
  const Outcome on_cpu = ok(simulate, fake);
  CHECK(distance(on_gpu.numbers(), on_cpu.numbers()) < 1e-9);
  CHECK(contains(on_gpu.err, "Fake GPU"));
  CHECK_FALSE(contains(on_cpu.err, "Fake GPU"));
  CHECK(contains(ok(exits + " --device cuda --precision float", fake).out, "weight,2,"));
  refuses(simulate + " --device cuda", "disagrees with the CPU",
          fake + "BBPFLOW_TEST_FAULTY_GPU=1");
}

TEST_CASE_FIXTURE(Session, "bad input exits with 2 and names the cause") {
  write("nan.csv", "1,2\n3,nan\n");
  write("wide.csv", "0.3,0.1,0.5\n-0.1,0.2,0.1\n");
  write("typo.toml", "widht = 3\n");
  write("broken.toml", "dim = 3\nwidth = \n");
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "Usage"},
           {"fly", "'fly' is not a command"},
           {"flow", "--times: is required"},
           {"flow --times 1 --eta 0.1", "--eta"},
           {"flow --times 0:1", "first:last:count"},
           {"flow --times 0:1:0.1", "whole number"},
           {"flow --times 0:1:1e12", "counts the points"},
           {"flow --times 2,1", "--times: must increase"},
           {"flow --times 1 -a 2", "--exponent"},
           {"flow --times 1 --eps=-1", "--eps"},
           {"flow --times 1 --dim 0", "--dim"},
           {"flow --times 1 --dim 3", "--modes"},
           {"flow --times 1 --width 2.5", "--width"},
           {"flow --times 1 --init-scale nan", "--init-scale"},
           {"flow --times 1 --seed=-1", "--seed"},
           {"flow --times 1 --mu 1,-2", "--mu"},
           {"flow --times 1 --mu 1,2 --gamma 1", "--gamma"},
           {"flow --times 1 --mu 1,2 --modes 3", "--modes"},
           {"flow --times 1 --init none.npy", "none.npy: cannot be read"},
           {"flow --times 1 --init nan.csv", "line 2, column 2"},
           {"flow --times 1 --init wide.csv --modes 1", "looks transposed"},
           {"flow --times 1 --init w.csv --dim 2 --width 4", "d x P"},
           {"flow --times 1 --init w.csv --teacher w.csv", "orthonormal"},
           {"flow --times 1 --state w.csv", "not a saved state"},
           {"flow --times 1 --schedule schedule.csv -a 1", "--exponent"},
           {"flow --times 1 --save-states", "needs --out"},
           {"flow --times 1 --out w.csv", "--out"},
           {"flow --times 1 --config typo.toml", "'widht'"},
           {"flow --times 1 --config broken.toml", "line 2"},
           {"flow --times 1 --dim 1e7 --width 5e6", "memory"},
           {"simulate --steps 1.5", "--steps"},
           {"simulate --steps 1e15", "--steps"},
           {"simulate --steps 1 --eta 0", "--eta"},
           {"simulate --steps 1 --replicas 0", "--replicas"},
           {"simulate --steps 1 --threads=-1", "--threads"},
           {"simulate --steps 1 --weight-decay=-1", "--weight-decay"},
           {"simulate --steps 1 --optimizer adam", "muon or sgd"},
           {"simulate --steps 1 --optimizer sgd -a 0.5", "--exponent"},
           {"simulate --steps 1 --device gpu", "cpu or cuda"},
           {"simulate --steps 1 --dim 1e12 --engine direct", "reduced engine"},
           {"spectrum --matrix loss", "--matrix"},
           {"spectrum --matrix all", "one matrix"},
           {"spectrum --samples 100", "--samples"},
           {"spectrum --matrix gradient --samples 0", "--samples"},
           {"spectrum --matrix gradient --law quenched --probes 2", "--probes"},
           {"spectrum --matrix hessian --law gaussian", "no edge"},
           {"spectrum --matrix hessian --dim 1e6 --width 2 --probes 1", "memory"},
           {"exits --times 1 --matrix gradient --probe reused", "data set"},
           {"exits --times 1 --matrix gradient --path flow --momentum 0.5", "--path"},
           {"exits --times 0", "--times"},
           {"exits --times 1 --eta 2", "longer than the whole run"},
           {"exits --times 1e12", "raise eta"},
           {"exits --times 1 --out x --format gif", "--format"}}) {
    refuses(arguments, cause);
  }
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("memory");

TEST_CASE_FIXTURE(Session, "memory grows with neither the steps nor the batch") {
  const auto growth = [&](const std::string& command, const char* few, const char* many) {
    return ok(command + many).peak_kilobytes - ok(command + few).peak_kilobytes;
  };
  const std::string once = small + "--replicas 1 --eta 1e-3 ";
  CHECK(growth("simulate" + once + "--batch 8 --steps ", "10", "300000") < 1000);
  CHECK(growth("exits" + once + "--batch 8 -a 1 --times ", "1", "300") < 1000);
  // The whole batch would take 200 MB or more.
  for (const char* engine : {"direct", "reduced"}) {
    CHECK(growth("simulate" + once + "--steps 1 --engine " + engine + " --batch ", "1000", "4e6") <
          1000);
  }
}
