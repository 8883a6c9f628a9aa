// Every family, on dense or sparse predictors of any width.
#pragma once

#include "core/penalized/engines/engine.h"

namespace honestfit::penalized {

/// Each fit works on its own rows of the columns that have come close to entering. `tolerance` is
/// relative to lambda. The arguments must outlive the engine.
std::unique_ptr<Engine> make_row_engine(const Rows& rows, double tolerance, Executor& executor);

}  // namespace honestfit::penalized
