// A number for each row of a table, equal for rows of equal values however they are stored.
#include <cmath>
#include <cstring>

#include "bridge.h"
#include "core/parallel/random.h"

namespace {

using honestfit::Index;
using Hashes = std::vector<std::uint64_t>;

std::uint64_t mix(std::uint64_t bits, std::uint64_t salt) {
  return honestfit::RandomStream(bits, salt).next();
}

// A row's hash is a sum over its cells that are not zero. The last bits of a number do not count,
// so that it may have been written as text and read again.
std::uint64_t hash_cell(double value, Index column) {
  constexpr std::uint64_t kDropped = 10;
  if (value == 0) return 0;
  std::uint64_t bits = 1;
  if (!std::isnan(value)) std::memcpy(&bits, &value, sizeof bits);
  return mix((bits + (std::uint64_t{1} << (kDropped - 1))) >> kDropped, column);
}

// Whole numbers below 2^53.
Rcpp::NumericVector as_keys(const Hashes& hashes) {
  Rcpp::NumericVector keys = Rcpp::no_init(static_cast<R_xlen_t>(hashes.size()));
  std::transform(hashes.begin(), hashes.end(), keys.begin(),
                 [](std::uint64_t hash) { return static_cast<double>(hash >> 11U); });
  return keys;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector hash_rows(const Rcpp::List& blocks, int rows) {
  const honestfit::Columns x = honestfit::bridge::as_columns(blocks, rows);
  Hashes hashes(rows);
  for (Index j = 0; j < x.cols(); ++j) {
    for (Index i = 0; i < rows; ++i) hashes[i] += hash_cell(x[j][i], j);
  }
  return as_keys(hashes);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector hash_sparse_rows(const Rcpp::S4& matrix) {
  const honestfit::SparseColumns x = honestfit::bridge::as_sparse(matrix);
  Hashes hashes(x.rows);
  for (Index j = 0; j < x.cols; ++j) {
    for (int k = x.start[j]; k < x.start[j + 1]; ++k) hashes[x.row[k]] += hash_cell(x.value[k], j);
  }
  return as_keys(hashes);
}

// `labels` are in UTF-8.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector hash_labels(const std::vector<std::string>& labels) {
  Hashes hashes;
  for (const std::string& label : labels) {
    std::uint64_t hash = 0;
    for (const unsigned char byte : label) hash = mix(hash, byte);
    hashes.push_back(hash);
  }
  return as_keys(hashes);
}

// For each key, a whole number below 2^53, a uniform number that depends on it and the seed alone.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector hash_uniformly(const Rcpp::NumericVector& keys, double seed) {
  using honestfit::bridge::as_seed;
  Rcpp::NumericVector uniforms = Rcpp::no_init(keys.size());
  std::transform(keys.begin(), keys.end(), uniforms.begin(), [&](double key) {
    return honestfit::RandomStream(as_seed(seed), as_seed(key)).uniform();
  });
  return uniforms;
}
