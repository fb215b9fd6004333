// Declares every function and handle that entries.def names.
#pragma once

#include "apps/drop_in/onnxruntime/containers.h"
#include "apps/drop_in/onnxruntime/environment.h"
#include "apps/drop_in/onnxruntime/io_binding.h"
#include "apps/drop_in/onnxruntime/key_value_pairs.h"
#include "apps/drop_in/onnxruntime/memory.h"
#include "apps/drop_in/onnxruntime/model_metadata.h"
#include "apps/drop_in/onnxruntime/run_options.h"
#include "apps/drop_in/onnxruntime/session.h"
#include "apps/drop_in/onnxruntime/session_options.h"
#include "apps/drop_in/onnxruntime/status.h"
#include "apps/drop_in/onnxruntime/type_info.h"
#include "apps/drop_in/onnxruntime/value.h"
