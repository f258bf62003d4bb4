// Campaigns on the command line: grids, sharing, and what goes wrong on a cluster.
#include "support/session.hpp"

#include <chrono>
#include <csignal>
#include <thread>

using namespace bbpflow;
using namespace bbpflow::test;
using std::filesystem::path;

namespace {

const std::string grid = R"(
dim = [30, 1000]
width = 5
modes = 2
replicas = 5
batch = 600

[[case]]
a = 1
eta = 0.01
times = [0, 1, 3]

[[case]]
a = [0, 0.5]
eta = 0.002
times = "0:1:3"

[[case]]
optimizer = "newton-schulz"
momentum = 0.9
precision = "float"
eta = 0.002
steps = [10, 200]
dataset-size = 2000
width = 2
replicas = 2
batch = 20
)";

const std::string checkpointed = "campaign grid.toml --checkpoint-seconds 0.002 ";

class Campaigns : public Session {
public:
  Campaigns() { write("grid.toml", grid); }

  /// Every byte of a folder's result.
  [[nodiscard]] std::string result(const std::string& folder) const {
    std::string bytes;
    for (const char* name : {"points.csv", "curves.csv", "exits.csv", "run.json"}) {
      bytes += read_file(*this / folder / name);
    }
    return bytes;
  }

  /// That of one undisturbed process.
  const std::string& expected() {
    static const std::string bytes =
        (ok("campaign grid.toml --threads 1 --out one"), result("one"));
    return bytes;
  }

  [[nodiscard]] std::vector<path> checkpoints(const std::string& folder) const {
    std::vector<path> files;
    std::error_code none_yet;
    for (const auto& entry :
         std::filesystem::directory_iterator(*this / folder / "work", none_yet)) {
      const path& file = entry.path();
      if (file.filename().string().starts_with("checkpoint") && !file.has_extension()) {
        files.push_back(file);
      }
    }
    return files;
  }

  /// Returns a run that is stopped, with some work done and a checkpoint on disk.
  pid_t interrupted(const std::string& folder) {
    const pid_t child = start("campaign grid.toml --checkpoint-seconds 0 --out " + folder);
    for (int status = 0;; kill(child, SIGCONT)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      kill(child, SIGSTOP);
      waitpid(child, &status, WUNTRACED);
      REQUIRE(WIFSTOPPED(status));
      if (!checkpoints(folder).empty()) {
        return child;
      }
    }
  }

  void run_three_shards() {
    for (const char* shard : {"1/3 --out s1", "2/3 --out s2", "3/3 --out s3"}) {
      CHECK(ok(std::string("campaign grid.toml --shard ") + shard).out.empty());
    }
  }

  void kill_hard(pid_t child) {
    kill(child, SIGKILL);
    REQUIRE(finish(child).status == -1);
  }
};

} // namespace

TEST_SUITE_BEGIN("campaign");

TEST_CASE_FIXTURE(Campaigns, "a grid has a point for each combination, in the file's order") {
  const Outcome outcome = ok("campaign grid.toml --out a");
  CHECK(outcome.out == read_file(*this / "a/exits.csv"));
  const std::string points = read_file(*this / "a/points.csv");
  CHECK(points.starts_with("point,exponent,eta,times,optimizer,momentum,precision,steps,"));
  CHECK(contains(points, "\n2,1,0.01,\"0,1,3\",muon,0,double,,,5,600,1000,5,0,reduced,"));
  CHECK(contains(points, "\n5,0.5,0.002,0:1:3,muon,0,double,,,5,600,30,5,0,"));
  CHECK(contains(points, "\n7,,0.002,,newton-schulz,0.9,float,")); // it has no exponent
  CHECK(std::ranges::count(points, '\n') == 9);

  // A point's numbers are those of the plain command.
  const std::string alone =
      ok("exits --dim 1000 --width 5 --modes 2 --replicas 5 --batch 600 -a 1 --eta 0.01 --times 3")
          .out;
  const std::string last_row = alone.substr(alone.rfind("weight,2,"));
  CHECK(contains(outcome.out, last_row.substr(0, last_row.size() - 1)));

  ok("campaign a/run.json --out again");
  CHECK(result("again") == result("a"));
  CHECK(contains(ok("campaign grid.toml --out a").err, " 0 computed"));
  CHECK(result("a") == expected());
}

TEST_CASE_FIXTURE(Campaigns, "threads and shards give the same bytes") {
  ok("campaign grid.toml --threads 3 --out threads");
  CHECK(result("threads") == expected());

  run_three_shards();
  ok("merge s3 s1 s2 --out merged");
  CHECK(result("merged") == expected());

  std::vector<pid_t> jobs;
  for (const char* shard : {"0/3", "1/3", "2/3"}) {
    jobs.push_back(start(checkpointed + "--out together --shard " + shard));
  }
  for (const pid_t job : jobs) {
    CHECK(finish(job).status == 0);
  }
  ok("merge together");
  CHECK(result("together") == expected());

  // Another division takes over what is done.
  CHECK_FALSE(contains(ok("campaign grid.toml --out s1").err, " 0 found done"));
  CHECK(result("s1") == expected());
}

TEST_CASE_FIXTURE(Campaigns, "a run killed at 20 random moments gives the same bytes") {
  const std::string& bytes = expected();
  const auto begin = std::chrono::steady_clock::now();
  ok(checkpointed + "--out timed");
  const auto whole = std::chrono::steady_clock::now() - begin;
  Random random;
  int with_checkpoints = 0;
  for (int kills = 0; kills < 20;) {
    const pid_t child = start(checkpointed + "--out a");
    std::this_thread::sleep_for(whole * random.uniform(0, 0.15));
    kill(child, SIGKILL);
    if (const int status = finish(child).status; status == -1) {
      ++kills;
      with_checkpoints += checkpoints("a").empty() ? 0 : 1;
    } else { // it finished first
      REQUIRE((status == 0 && result("a") == bytes));
      remove_all(*this / "a");
    }
  }
  ok(checkpointed + "--out a");
  CHECK(result("a") == bytes);
  CHECK(with_checkpoints > 0);
  CHECK(checkpoints("a").empty());
}

TEST_CASE_FIXTURE(Campaigns, "a full disk ends the run, and loses no finished replica") {
  ok("campaign grid.toml --out a --shard 1/2");
  // Past this size a write fails as on a full disk, part of the way through.
  const auto half = file_size(*this / "a/work/share-1-of-2.log") / 2;
  const auto limited = [](std::uintmax_t bytes) {
    return "env --ignore-signal=XFSZ prlimit --fsize=" + std::to_string(bytes);
  };
  refuses("campaign grid.toml --out a --shard 2/2", "cannot be written", limited(half));
  const std::string journal = read_file(*this / "a/work/share-2-of-2.log");
  REQUIRE(journal.size() == half);
  refuses("campaign grid.toml --out a --shard 2/2 --checkpoint-seconds 0", "cannot be written",
          limited(400));
  const auto whole_lines = std::ranges::count(journal, '\n');
  CHECK(contains(ok("campaign grid.toml --out a --shard 2/2").err,
                 " " + std::to_string(whole_lines) + " found done"));
  refuses("merge a", "cannot be written", limited(400));
  ok("merge a");
  CHECK(result("a") == expected());
}

TEST_CASE_FIXTURE(Campaigns, "a damaged checkpoint, record or manifest costs only itself") {
  kill_hard(interrupted("a"));
  for (const path& file : checkpoints("a")) {
    resize_file(file, file_size(file) / 2);
  }
  const Outcome outcome = ok("campaign grid.toml --out a");
  CHECK(contains(outcome.err, "Damaged checkpoints"));
  CHECK_FALSE(contains(outcome.err, " 0 found done"));
  CHECK(result("a") == expected());

  std::string journal = read_file(*this / "a/work/share-1-of-1.log");
  journal[journal.find('.', journal.size() / 2) + 1] ^= 1;
  write("a/work/share-1-of-1.log", journal);
  refuses("merge a", "damaged records");
  CHECK(contains(ok("campaign grid.toml --out a").err, " 1 computed"));
  CHECK(result("a") == expected());

  resize_file(*this / "a/work/campaign.json", 100);
  refuses("campaign grid.toml --out a", "campaign.json: is damaged");
  remove(*this / "a/work/campaign.json");
  CHECK(contains(ok("campaign grid.toml --out a --overwrite").err, " 0 computed"));
}

TEST_CASE_FIXTURE(Campaigns, "a second run in a folder is refused, and disturbs nothing") {
  const pid_t first = interrupted("a");
  refuses("campaign grid.toml --out a", "another run is at work");
  refuses("campaign grid.toml --out a --shard 2/3", "another run is at work");
  refuses("campaign grid.toml --out a --seed 2 --overwrite", "another run is at work");
  refuses("merge a", "replicas are missing");
  kill_hard(first);
  CHECK_FALSE(contains(ok("campaign grid.toml --out a").err, " 0 from a checkpoint"));
  CHECK(result("a") == expected());
}

TEST_CASE_FIXTURE(Campaigns, "changed options are refused, or if asked reuse what still applies") {
  write("few.toml", "init = 'w.csv'\nmodes = 2\nschedule = 'schedule.csv'\nsteps = 5\n"
                    "eta = [0.01, 0.02]\nreplicas = 3\n");
  const std::string first = ok("campaign few.toml --out a").out;
  refuses("campaign few.toml --out a --batch 7", "at its point 1, batch is 1024, not 7");
  refuses("campaign few.toml --out a --replicas 4", "replicas is 3, not 4");
  refuses("campaign few.toml --out a --eta 0.01", "it has 2 points, not 1");
  CHECK(read_file(*this / "a/curves.csv") == first);

  const Outcome more = ok("campaign few.toml --out a --replicas 4 --overwrite");
  CHECK(contains(more.err, "6 found done, 2 computed"));
  CHECK(more.out == ok("campaign few.toml --out b --replicas 4").out);
  CHECK(contains(ok("campaign few.toml --out a --batch 7 --overwrite").err, "0 found done"));
  CHECK(contains(ok("campaign few.toml --out a --overwrite").err, " 0 computed"));

  write("schedule.csv", "t,a\n0,1\n2,0\n");
  refuses("campaign few.toml --out a", "schedule's times");
  write("w.csv", "0.3,-0.1\n0.1,0.2\n0.5,0.1\n-0.2,0.600000000000001\n");
  write("schedule.csv", "t,a\n0,1\n1,0\n");
  refuses("campaign few.toml --out a", "the start's digest");
  CHECK(ok("campaign a/run.json --out c").out == first);
}

TEST_CASE_FIXTURE(Campaigns, "a merge names a missing shard, and counts a doubled one once") {
  run_three_shards();
  refuses("merge s1 s3 --out m", "from shard or rank 2 of 3");
  refuses("merge s1 s1 s3 --out m", "given twice");
  refuses("merge s1 s2 s4 --out m", "s4: holds no campaign");
  refuses("merge s1 s2 s3", "--out");
  ok("campaign grid.toml --shard 2/3 --seed 2 --out other");
  refuses("merge s1 other s3 --out m", "seed is 2, not 1");
  CHECK_FALSE(exists(*this / "m"));

  CHECK(contains(ok("merge s1 s2 s2 s3 --out m").err, "count once"));
  CHECK(result("m") == expected());
  refuses("merge s1 s2 s3 --out m", "--overwrite");
}

TEST_CASE_FIXTURE(Campaigns, "diverged replicas are counted, and end the run with status 1") {
  write("wild.toml", "dim = 30\nwidth = 4\nmodes = 2\na = 1\neta = [0.01, 50]\nsteps = [0, 9]\n");
  const Outcome outcome = run("campaign wild.toml --out a");
  CHECK(outcome.status == 1);
  CHECK(contains(outcome.err, "Point 2 (at eta = 50): 16 of 16 replicas diverged"));
  CHECK(contains(read_file(*this / "a/points.csv"), "\n2,50,16,16,"));
  CHECK(contains(outcome.out, "\n1,0.01,9,"));
  CHECK_FALSE(contains(outcome.out, "\n2,50,9,"));
}

TEST_CASE_FIXTURE(Campaigns, "a bad campaign is refused before any work") {
  std::string huge;
  for (const char* name : {"dim", "width", "seed", "batch", "eta", "gamma"}) {
    huge.append(name).append(" = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\n");
  }
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"dim = [30, 40]", "needs times"},
           {"times = 1\nsteps = 1", "drop one of them"},
           {"steps = 1\ndim = []", "is empty"},
           {"steps = 1\ndim = [30, 30]", "points 1 and 2"},
           {"steps = 1\na = [0, 2]", "(at exponent = 2)"},
           {"steps = 1\nwidth = [3, 5e6]\ndim = 1e7", "memory"},
           {"steps = 1\nthreads = [1, 2]", "cannot vary"},
           {"steps = 1\nwidht = [1, 2]", "'widht'"},
           {"steps = 1\n[case]\na = 1", "[[case]]"},
           {"steps = 1\n[grid]\na = [1]", "remove the section"},
           {"steps = 1\na = 0\n[[case]]\nexponent = 2", "--exponent"},
           {huge, "more than 100000"}}) {
    write("bad.toml", text);
    refuses("campaign bad.toml --out a", cause);
  }
  refuses("campaign grid.toml", "--out");
  refuses("campaign --out a", "needs one file");
  refuses("campaign grid.toml --out a --shard 4/3", "--shard");
  refuses("campaign grid.toml --out a --checkpoint-seconds=-1", "--checkpoint-seconds");
  refuses("exits --config grid.toml", "bbpflow campaign");
  CHECK_FALSE(exists(*this / "a"));

  ok("spectrum --out a");
  refuses("campaign grid.toml --out a --overwrite", "a result of `spectrum`");
}

TEST_CASE_FIXTURE(Campaigns, "work in format 1 opens") {
  write("old/work/campaign.json", R"({"format": "bbpflow-campaign", "format_version": 1,
    "axes": ["eta"], "description": "", "points": [{"labels": ["0.5"], "settings": {}, "key": "k",
    "replicas": 1, "flows": 0, "simulations": 1, "reports": [1], "by_time": true,
    "why_no_theory": "", "noise_to_signal": null}]})");
  write("old/work/share-1-of-1.log",
        R"(4989226f k 1 simulation {"capture_times":[null],"crossings":[[0.75]],)"
        R"("curve":[[2,1,0.25,0.125]],"exit_times":[0.75],"message":"","status":"ok","steps":2})");
  CHECK(contains(ok("merge old").out, "\n1,0.5,weight,1,,0.75,"));
  CHECK(contains(read_file(*this / "old/curves.csv"), "\n1,0.5,1,2,1,r_1,0.125,"));
}

TEST_CASE_FIXTURE(Campaigns, "a GPU runs a campaign, and the CPU takes over its checkpoints") {
  write("gpu.toml", "dim = 40\nwidth = 3\nmodes = 2\nbatch = 30\nsteps = 200\nreplicas = 3\n");
  const auto risk = [](const Outcome& outcome) {
    return std::stod(outcome.out.substr(outcome.out.find("risk,") + 5));
  };
  const std::string fake = with_fake_gpu();
  const double on_cpu = risk(ok("campaign gpu.toml --out cpu"));
  CHECK(relative_error(risk(ok("campaign gpu.toml --out gpu --device cuda", fake)), on_cpu) < 1e-7);

  const pid_t child = start("campaign gpu.toml --out a --device cuda --checkpoint-seconds 0", fake);
  while (checkpoints("a").empty()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill_hard(child);
  const Outcome resumed = ok("campaign gpu.toml --out a");
  CHECK_FALSE(contains(resumed.err, " 0 from a checkpoint"));
  CHECK(relative_error(risk(resumed), on_cpu) < 1e-7);
  refuses("campaign gpu.toml --out b", "built without MPI", fake + "PMI_SIZE=2");
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("mpi");

TEST_CASE_FIXTURE(Campaigns, "two MPI ranks give the same bytes, and take a GPU each") {
  const std::string mpirun =
      "env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_btl=self,vader "
      "OMPI_MCA_rmaps_base_oversubscribe=1 ASAN_OPTIONS=detect_leaks=0 mpirun -n 2 ";
  const Outcome outcome = ok("campaign grid.toml --out a", mpirun);
  CHECK(result("a") == expected());
  CHECK(outcome.out == read_file(*this / "a/exits.csv"));
  CHECK((contains(outcome.err, "Share 1 of 2") && contains(outcome.err, "Share 2 of 2")));

  ok("campaign grid.toml --out b --shard 1/2", mpirun);
  ok("campaign grid.toml --out b --shard 2/2");
  ok("merge b");
  CHECK(result("b") == expected());
  CHECK(run("campaign grid.toml --out b --seed 2", mpirun).status == 2);

  write("gpu.toml", "dim = 40\nwidth = 3\nmodes = 2\nbatch = 30\nsteps = 2\ndevice = 'cuda'\n");
  const std::string said =
      ok("campaign gpu.toml --out c", mpirun + with_fake_gpu({"libbbpflow-mpi.so"})).err;
  CHECK((contains(said, "Fake GPU 0") && contains(said, "Fake GPU 1")));
}
