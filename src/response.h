// An outcome from R, for the bindings of the unpenalised models.
#pragma once

#include "bridge.h"
#include "core/linear/likelihood.h"

namespace honestfit::bridge {

/// `response` is a list made by `core_response()`.
linear::Response as_response(const Rcpp::List& response);

}  // namespace honestfit::bridge
