// Sharing choices, and the keys that they are known by.
#include "capture/gpu/choice.h"

#include "capture/driver/status.h"
#include "capture/kernels/kernel.h"
#include "runtime/base/context.h"

// A variant that a transient failure hid would lose for as long as the result is cached, so the library is asked again.
static weft_status_t plan_call(const weft_lowering_t *lowering, const weft_libraries_t *libraries,
                               const weft_ir_node_t *node, weft_variants_t *variants) {
  weft_variants_t request = *variants;
  size_t transient_failures = weft_transient_failure_count();
  weft_status_t status = weft_cuda_of(lowering)->call->plan(libraries, node, variants);
  if (weft_status_ends_search(status) || weft_transient_failure_count() == transient_failures) return status;
  if (variants->state) weft_cuda_of(lowering)->call->release(libraries->context, variants->state);
  *variants = request;
  return weft_cuda_of(lowering)->call->plan(libraries, node, variants);
}

static weft_status_t plan_kernels(weft_choice_t *choice, const weft_context_t *context, const weft_ir_node_t *node) {
  weft_variants_t *variants = &choice->variants;
  uint32_t count = weft_lowering_variants(choice->lowering, node);
  variants->count = WEFT_MIN(count, WEFT_MAX_VARIANTS);
  weft_pool_t scratch = {.context = context};
  weft_status_t status = WEFT_OK;
  for (uint32_t i = 0; status == WEFT_OK && i < variants->count; i++) {
    weft_kernel_t kernel;
    status = weft_kernel_describe(choice->lowering, node, i, &scratch, &kernel);
    variants->ranks[i] = i;
    variants->workspace_bytes[i] = weft_kernel_workspace_bytes(&kernel);
  }
  weft_pool_clear(&scratch);
  return status;
}

weft_status_t weft_choice_plan(weft_choice_t *choice, const weft_libraries_t *libraries, const weft_ir_node_t *node) {
  weft_variants_t *variants = &choice->variants;
  weft_status_t status = weft_cuda_of(choice->lowering)->call ? plan_call(choice->lowering, libraries, node, variants)
                                                              : plan_kernels(choice, libraries->context, node);
  if (weft_status_ends_search(status) || (status == WEFT_OK && variants->count)) return status;
  if (status == WEFT_OK) weft_set_error("%s offers no variant", choice->lowering->library);
  weft_log(libraries->context, WEFT_LOG_DEBUG, "%s: %s", weft_node_label(node).text, weft_last_error());
  variants->count = 0;
  return WEFT_OK;
}

void weft_choice_empty(weft_choice_t *choice, const weft_context_t *context) {
  if (choice->lowering && choice->variants.state)
    weft_cuda_of(choice->lowering)->call->release(context, choice->variants.state);
  *choice = (weft_choice_t){0};
}

static void clear_choice(void *context, void *choice) {
  weft_choice_empty(choice, context);
}

void weft_choices_open(weft_shared_table_t *choices, const weft_context_t *context) {
  weft_shared_table_open(choices, context, sizeof(weft_choice_t), clear_choice, (void *)context);
}

// A step with no weight matrix, such as attention, may grow with the square of a length.
static const double REACH_WITH_WEIGHTS = 4, REACH_WITHOUT = 16;

// Other constants, such as a causal mask or a slice of positions, grow with the inputs.
static bool is_weight(const weft_ir_node_t *node, uint32_t operand) {
  const weft_ir_value_t *value = weft_operand(node, operand);
  return value->constant && (value->type.rank <= 1 || ((node->op->traits & WEFT_OP_TENSOR_CORE) && operand < 2));
}

static void begin_key(weft_text_t *key, const weft_ir_node_t *node) {
  key->length = 0;
  weft_text_append(key, "%s", node->op->name);
  weft_attributes_append_key(node->attributes, key);
  const weft_graph_t *body = node->regions[0];  // The nodes that were fused into it.
  for (size_t i = 0; body && i < body->nodes.count; i++) weft_text_append(key, " %s", body->nodes.items[i]->op->name);
}

static weft_status_t find_family(weft_tuning_key_t *key, const weft_ir_node_t *node) {
  weft_text_t *text = &key->text;
  key->size = 1;
  key->reach = REACH_WITHOUT;
  begin_key(text, node);
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    weft_text_append(text, ";");
    if (!weft_operand(node, i)) continue;
    const weft_type_t *type = &weft_operand(node, i)->type;
    if (is_weight(node, i)) {
      weft_type_append_key(type, text);
      if (type->rank > 1) key->reach = REACH_WITH_WEIGHTS;
    } else {
      double elements = (double)weft_shape_product(type, 0, type->rank);
      weft_text_append(text, "%s", weft_dtype_name(type->dtype));
      key->size = WEFT_MAX(key->size, elements);
    }
  }
  weft_digest_t family;
  WEFT_TRY(weft_digest(text, &family));
  key->family = weft_digest_name(&family);
  return WEFT_OK;
}

weft_status_t weft_tuning_key_find(weft_tuning_key_t *key, const weft_ir_node_t *node) {
  WEFT_TRY(find_family(key, node));
  weft_text_t *text = &key->text;
  begin_key(text, node);
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    weft_text_append(text, ";");
    if (!weft_operand(node, i)) continue;
    const weft_layout_t *layout = weft_operand_layout(node, i);
    weft_text_append(text, "%s%s%u", weft_operand(node, i)->constant ? "constant " : "", WEFT_SHOW(NULL, &layout->type),
                     weft_layout_alignment(layout));
    weft_text_append_bytes(text, layout->strides, layout->type.rank * sizeof *layout->strides);
  }
  if (node->reads_unchecked) weft_text_append(text, " unchecked");  // Fewer lowerings fit.
  return weft_digest(text, &key->digest);
}
