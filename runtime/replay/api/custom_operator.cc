// A replay has no step for a custom operator, so no callback ever gets a node.
#include "runtime/api/boundary.h"

namespace {

strop_status RefuseOperators() {
  return strop::api::Guarded(
      {}, [] { return strop::Unsupported("the replay-only library has no custom operators"); });
}

}  // namespace

strop_status strop_options_add_operator(strop_options* /*options*/, const char* /*name*/,
                                        strop_operator_function /*shape*/,
                                        strop_operator_function /*compute*/, void* context,
                                        void (*release)(void* context)) {
  if (release != nullptr) release(context);
  return RefuseOperators();
}

size_t strop_node_input_count(const strop_node* /*node*/) { return 0; }
size_t strop_node_output_count(const strop_node* /*node*/) { return 0; }
strop_tensor strop_node_input(const strop_node* /*node*/, size_t /*index*/) { return {}; }
strop_tensor strop_node_output(const strop_node* /*node*/, size_t /*index*/) { return {}; }
void* strop_node_output_buffer(strop_node* /*node*/, size_t /*index*/) { return nullptr; }

strop_status strop_node_set_output(strop_node* /*node*/, size_t /*index*/, strop_type /*type*/,
                                   const int64_t* /*shape*/, size_t /*rank*/) {
  return RefuseOperators();
}

strop_status strop_node_fail(strop_node* /*node*/, const char* /*message*/) {
  return RefuseOperators();
}

const void* strop_node_options(const strop_node* /*node*/, size_t* size) {
  strop::api::Deliver(size, 0);
  return nullptr;
}

size_t strop_node_option_count(const strop_node* /*node*/, const char* /*key*/) { return 0; }

bool strop_node_option_int(const strop_node* /*node*/, const char* /*key*/, size_t /*index*/,
                           int64_t* /*value*/) {
  return false;
}

bool strop_node_option_float(const strop_node* /*node*/, const char* /*key*/, size_t /*index*/,
                             double* /*value*/) {
  return false;
}

bool strop_node_option_text(const strop_node* /*node*/, const char* /*key*/, size_t /*index*/,
                            const char** /*value*/) {
  return false;
}
