#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;
using namespace std::string_literals;

namespace {

const Matrix sample{{0.5, -1.25}, {2, 0.125}, {-3, 40}};

template <class Scalar>
std::string npy(const std::string& type, bool fortran, const std::string& shape = "(3, 2)") {
  std::string header = "{'descr': '" + type +
                       "', 'fortran_order': " + (fortran ? "True" : "False") +
                       ", 'shape': " + shape + ", }";
  header.resize(117, ' ');
  const Eigen::MatrixX<Scalar> stored =
      (fortran ? sample : Matrix(sample.transpose())).cast<Scalar>();
  return "\x93NUMPY\x01\x00\x76\x00"s + header + '\n' +
         std::string(reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Scalar));
}

Matrix read(const std::string& content) {
  return read_matrix(Scratch().write("file", content));
}

} // namespace

TEST_SUITE_BEGIN("core");

TEST_CASE("a text matrix reads the same however it was saved") {
  for (const char* text : {
           "0.5 -1.25\n2 0.125\n-3 40\n",
           "# weights at step 3\n5.0e-01  -1.25e+00\n 2.0e+00 \t1.25e-01\n-3.0e+00 4.0e+01",
           "\uFEFF0.5,-1.25\r\n2,0.125\r\n-3,40\r\n",
           "0.5,-1.25\r2,0.125\r-3,40",
           "0,5;-1,25\n2;0,125\n-3;40\n",
           "0.5\t\u22121.25\n+2\t0.125\n-3\t4E1\n",
           "\"0,5\",\"-1,25\"\n\"2\",\"0,125\"\n\"-3\",\"40\"\n",
           "My weights,\n,\nw1,w2\n0.5, -1.25,\n\n2, 0.125,\n,,\n-3, 40,\n",
           ",,w1,w2\n,,0.5,-1.25\n,,2,0.125\n,,-3,40\n",
       }) {
    CAPTURE(std::string(text));
    CHECK(distance(read(text), sample) == 0);
  }
}

TEST_CASE("a damaged or ambiguous table is refused with its line") {
  CHECK_REFUSED(read(""), "is empty");
  CHECK_REFUSED(read("0.5,1\n2,nan\n"), "line 2, column 2: 'nan'");
  CHECK_REFUSED(read("0.5,inf\n2,1\n"), "line 1, column 2: 'inf'");
  CHECK_REFUSED(read("0.5,1.o\n2,1\n"), "line 1, column 2: '1.o'");
  CHECK_REFUSED(read("0.5,1,2\n2,,1\n"), "line 2, column 2");
  CHECK_REFUSED(read("w1,w2\nNA,NA\n0.5,1\n"), "line 2, column 1: 'NA'");
  CHECK_REFUSED(read("0.5l2\n0.25\n"), "line 1, column 1");
  CHECK_REFUSED(read("w1,w2,w3\n0.5,0.25,\n0.1,2,\n"), "the empty column");
  CHECK_REFUSED(read("0.5,1\n2\n"), "line 2 has 1 numbers");
  CHECK_REFUSED(read("0.5,1\n2,1\nTotal,3\n"), "'Total'");
  CHECK_REFUSED(read("a,0.5\nb,2\n"), "no row of numbers");
  CHECK_REFUSED(read("1,234;2\n5;6\n"), "decimals or thousands");
  CHECK_REFUSED(read("0,5\n-0,25\n"), "mark decimals");
  CHECK_REFUSED(read("#N/A,1.5\n0.5,0.25\n"), "line 1, column 1");
  CHECK_REFUSED(read("0.5,0.25\n#DIV/0!,1\n"), "line 2, column 1");
  CHECK_REFUSED(read("1,2\n0.5,0.25\n"), "may number the columns");
  CHECK_REFUSED(read("0,1\n0.5,0.25\n"), "may number the columns");
  CHECK_REFUSED(read(",0,1\n0,0.5,0.25\n1,0.1,0.2\n"), "labels");
  CHECK_REFUSED(read("0,0.5\n1,0.2\n2,0.3\n"), "counts the rows");
  CHECK_REFUSED(read("\xff\xfe"s + "1\0,\0"s), "UTF-16");
  CHECK_REFUSED(read_matrix("no such file"), "no such file: cannot be read");
  CHECK_REFUSED(read_matrix("."), "is a folder");
}

TEST_CASE("npy files read in either order and precision") {
  for (const bool fortran : {false, true}) {
    CHECK(distance(read(npy<double>("<f8", fortran)), sample) == 0);
    CHECK(distance(read(npy<float>("<f4", fortran)), sample) == 0);
  }
  CHECK(distance(read(npy<double>("<f8", true, "(3,)")), sample.col(0)) == 0);
  CHECK(distance(read(npy<std::int64_t>("<i8", false)), Matrix{{0, -1}, {2, 0}, {-3, 40}}) == 0);
  CHECK_REFUSED(read(npy<double>(">f8", false)), "'>f8'");
  CHECK_REFUSED(read(npy<double>("<f8", false, "(1, 3, 2)")), "3 axes");
  CHECK_REFUSED(read(npy<double>("<f8", false).substr(0, 150)), "truncated");
}

TEST_CASE("random damage to a table gives a matrix or a message") {
  Random random;
  const std::string letters = "0123456789.,;-e \t\n\r\"#a";
  Index accepted = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text = "w1,w2\n0.5,-1.25\n2,0.125\n";
    for (Index edits = random.between(1, 6); edits > 0; --edits) {
      text[random.between(0, std::ssize(text) - 1)] =
          letters[random.between(0, std::ssize(letters) - 1)];
    }
    try {
      const Matrix values = parse_number_table(text, "table").values;
      CHECK((values.size() > 0 && values.allFinite()));
      ++accepted;
    } catch (const InvalidInput& error) {
      CHECK(error.subject() == "table");
    }
  }
  CHECK(accepted > 100);
}

TEST_CASE("a full disk is an error") {
  CHECK_REFUSED(write_file("/dev/full", "results"), "cannot be written");
}
