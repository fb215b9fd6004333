// Every operator, for code that names those of many families. Each header below declares its
// operators and their parameters, and the source file beside it has their shape rules and traits.
#pragma once

// IWYU pragma: begin_exports
#include "schema/ops/attention.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/convolution.h"
#include "schema/ops/custom.h"
#include "schema/ops/detection.h"
#include "schema/ops/determinant.h"
#include "schema/ops/fourier.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/chain.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/math/normalizations.h"
#include "schema/ops/math/reductions.h"
#include "schema/ops/matrix.h"
#include "schema/ops/movement/folding.h"
#include "schema/ops/movement/generating.h"
#include "schema/ops/movement/indexing.h"
#include "schema/ops/movement/rearranging.h"
#include "schema/ops/movement/reshaping.h"
#include "schema/ops/movement/resize.h"
#include "schema/ops/movement/sampling.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/pooling.h"
#include "schema/ops/quantized/lstm_cell.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/random.h"
#include "schema/ops/recurrent.h"
#include "schema/ops/selection.h"
#include "schema/ops/transpose.h"
// IWYU pragma: end_exports
