// Every family, on dense or sparse predictors of any width.
#pragma once

#include "core/penalized/rows.h"

namespace honestfit::penalized {

/// Each fit runs Newton's method on the columns that have come close to entering, and screens the
/// others. `tolerance` is relative to lambda. The arguments must outlive the engine.
std::unique_ptr<Engine> make_newton_engine(const Rows& rows, double tolerance, Executor& executor);

}  // namespace honestfit::penalized
