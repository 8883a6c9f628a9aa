#include "core/linear/centred_design.h"

#include "core/linalg/products.h"
#include "core/linalg/simd.h"
#include "core/linear/triangular.h"

namespace honestfit::linear {
namespace {

// Triangular products go by panels of this many columns.
constexpr Index kPanel = 12;

struct LoadRows {
  template <int Bytes>
  HONESTFIT_INLINE static void run(const CentredDesign& design, Index first, Index count,
                                   Matrix<double>& block) {
    constexpr Index lanes = simd::kLanes<double, Bytes>;
    const double* scales = design.row_scales + first;
    for (Index j = 0; j < design.cols(); ++j) {
      const double* x = design.x[j] + first;
      const double centre = design.centres[j];
      double* out = block.col(j);
      Index i = 0;
      for (; i + lanes <= count; i += lanes) {
        simd::Pack<double, Bytes> values;
        simd::Pack<double, Bytes> scale;
        simd::load(values, x + i);
        simd::load(scale, scales + i);
        values = (values - centre) * scale;
        simd::store(out + i, values);
      }
      for (; i < count; ++i) out[i] = (x[i] - centre) * scales[i];
    }
  }
};

double product_cost(const CentredDesign& design) {
  return static_cast<double>(design.rows()) * static_cast<double>(design.cols() * design.cols());
}

// Calls `visit(first, width)` on the panels of a block. If a design is one chunk, as when it has
// few rows for its columns, these are what the threads share.
template <class Visit>
void for_each_panel(const Matrix<double>& block, Executor& executor, const Visit& visit) {
  const Index p = block.cols();
  const Index panels = (p + kPanel - 1) / kPanel;
  executor.for_each(panels, static_cast<double>(block.rows() * p * p) / 8, [&](Index task, int) {
    const Index first = (panels - 1 - task) * kPanel;
    visit(first, std::min(kPanel, p - first));
  });
}

std::vector<Matrix<double>> square_per_chunk(const CentredDesign& design) {
  std::vector<Matrix<double>> squares(chunk_count(design));
  for (Matrix<double>& square : squares) square = Matrix<double>(design.cols(), design.cols());
  return squares;
}

}  // namespace

CentredDesign CentredDesign::select(const Indices& columns) const {
  CentredDesign part{{rows(), {}}, {}, row_scales};
  for (const int j : columns) part.append(x[j], centres[j]);
  return part;
}

void CentredDesign::load(Index first, Index count, Matrix<double>& block) const {
  simd::dispatch<LoadRows>(*this, first, count, block);
}

Index chunk_count(const CentredDesign& design) {
  return std::clamp<Index>(design.rows() / std::max<Index>(2048, 4 * design.cols()) / 2 * 2, 1, 8);
}

Matrix<double> cross_product(const CentredDesign& design, Executor& executor) {
  const Index p = design.cols();
  std::vector<Matrix<double>> sums = square_per_chunk(design);
  const auto add_block = [&](Index chunk, Index, Index count, const Matrix<double>& block) {
    const std::vector<const double*> columns = block.columns(0, p);
    for_each_panel(block, executor, [&](Index j, Index width) {
      add_cross(count, columns.data(), j + width, &columns[j], width, sums[chunk].col(j),
                sums[chunk].stride());
    });
  };
  for_each_block(design, product_cost(design) / 8, executor, add_block);
  for (Index chunk = 1; chunk < length(sums); ++chunk) {
    for (Index j = 0; j < p; ++j) add_scaled(j + 1, 1, sums[chunk].col(j), sums[0].col(j));
  }
  return std::move(sums[0]);
}

Matrix<double> compress_rows(const CentredDesign& design, Executor& executor) {
  if (design.rows() <= design.cols()) {
    Matrix<double> all(design.rows(), design.cols());
    design.load(0, design.rows(), all);
    return all;
  }
  std::vector<Matrix<double>> factors = square_per_chunk(design);
  for_each_block(design, product_cost(design), executor,
                 [&](Index chunk, Index, Index count, Matrix<double>& block) {
                   absorb_rows(factors[chunk], block, count, executor);
                 });
  for (Index chunk = 1; chunk < length(factors); ++chunk) {
    absorb_triangle(factors[0], factors[chunk], 0, executor);
  }
  return std::move(factors[0]);
}

Matrix<double> times_upper(const CentredDesign& design, const Matrix<double>& upper,
                           Executor& executor) {
  const Index p = design.cols();
  Matrix<double> product(design.rows(), p);
  const auto multiply = [&](Index, Index first, Index count, const Matrix<double>& block) {
    const std::vector<const double*> columns = block.columns(0, p);
    for_each_panel(block, executor, [&](Index j, Index width) {
      // A fresh page that is read before it is written is mapped twice, which stalls every thread.
      for (Index k = j; k < j + width; ++k) std::fill_n(product.col(k) + first, count, 0.0);
      add_product(count, columns.data(), j + width, upper.col(j), upper.stride(), width,
                  product.col(j) + first, product.stride());
    });
  };
  for_each_block(design, product_cost(design) / 8, executor, multiply);
  return product;
}

Vector squared_row_lengths(const CentredDesign& design, const double* b, Index b_count,
                           Executor& executor) {
  const Index p = design.cols();
  Vector squares(design.rows());
  const auto measure = [&](Index, Index first, Index count, const Matrix<double>& block) {
    const std::vector<const double*> columns = block.columns(0, p);
    for (Index j = 0; j < b_count; j += kPanel) {
      Matrix<double> panel(count, std::min(kPanel, b_count - j));
      add_product(count, columns.data(), p, b + j * p, p, panel.cols(), panel.col(0),
                  panel.stride());
      for (Index k = 0; k < panel.cols(); ++k) {
        for (Index i = 0; i < count; ++i) squares[first + i] += panel(i, k) * panel(i, k);
      }
      if (p > 1000) executor.checkpoint();
    }
  };
  for_each_block(design, product_cost(design) / 4, executor, measure);
  return squares;
}

}  // namespace honestfit::linear
