// Times an optimiser's steps, and saves its weights for the peer to compare.
// Usage: benchmark-optimizer FILE SCHEDULE STEPS SHAPE..., with shapes such as 16x3x3x3. The file
// holds floats: every weight, then every gradient of an even step, then those of an odd one.
#include "bbpflow/longtail/optimizers.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <sstream>

namespace {

using Tensors = std::vector<at::Tensor>;

Tensors read_tensors(std::istream& file, const std::vector<std::string>& shapes) {
  Tensors tensors;
  for (const std::string& shape : shapes) {
    std::istringstream text(shape);
    std::vector<std::int64_t> sizes;
    for (std::string size; std::getline(text, size, 'x');) {
      sizes.push_back(std::stol(size));
    }
    const at::Tensor& tensor = tensors.emplace_back(at::empty(sizes, at::kFloat));
    file.read(static_cast<char*>(tensor.data_ptr()), static_cast<std::streamsize>(tensor.nbytes()));
  }
  return tensors;
}

} // namespace

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::vector<std::string> shapes(words.begin() + 3, words.end());
  const int steps = std::stoi(words.at(2));
  at::set_num_threads(1);
  std::ifstream input(words.at(0), std::ios::binary);
  const Tensors weights = read_tensors(input, shapes);
  const std::array gradients{read_tensors(input, shapes), read_tensors(input, shapes)};

  bbpflow::Promo optimizer(weights, bbpflow::MuonOptions(0.1).weight_decay(2e-4),
                           {bbpflow::parse_promo_shape(words.at(1)), steps});
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
    for (std::size_t i = 0; i < weights.size(); ++i) {
      weights[i].mutable_grad() = gradients.at(step % 2)[i];
    }
    optimizer.step();
  }
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
            << '\n';

  std::ofstream output(words.at(0) + ".out", std::ios::binary);
  for (const at::Tensor& tensor : weights) {
    output.write(static_cast<const char*>(tensor.data_ptr()),
                 static_cast<std::streamsize>(tensor.nbytes()));
  }
}
