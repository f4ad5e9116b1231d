// The backend API. The real cuDNN checks tensors, operations and graphs; engines and plans exist only here.
#include "tests/simulator/cudnn_backend.h"

#include <algorithm>
#include <cstring>

namespace simulator {

const Attribute &Descriptor::operator[](Name name) const {
  if (!has(name)) fail(cudaErrorInvalidValue, "a descriptor of type %d lacks attribute %d", type, name);
  return attributes.at(name);
}

namespace {

bool needs_device(cudnnBackendDescriptorType_t type) {
  return type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR || type == CUDNN_BACKEND_ENGINE_DESCRIPTOR ||
         type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR || type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ||
         type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR;
}

void check_real(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char reason[2048] = "";
  REAL(REAL_CUDNN, cudnnGetLastErrorString)(reason, sizeof reason);
  fail(CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED ? cudaErrorNotSupported : cudaErrorInvalidValue,
       "the real cuDNN answers %d: %s", status, reason);
}

Descriptor &find_finalized(cudnnBackendDescriptor_t handle) {
  auto &descriptor = find<Descriptor>(handle);
  require(descriptor.finalized, "a descriptor is not finalised");
  return descriptor;
}

Attribute read_attribute(cudnnBackendAttributeType_t type, int64_t count, const void *elements) {
  Attribute attribute;
  const auto add = [&](auto value) {
    attribute.numbers.push_back(static_cast<double>(value));
    if constexpr (std::is_integral_v<decltype(value)>) attribute.integers.push_back(value);
  };
  for (int64_t i = 0; i < count; i++) {
    switch (type) {
      case CUDNN_TYPE_BOOLEAN: add(static_cast<const bool *>(elements)[i]); break;
      case CUDNN_TYPE_INT64: add(static_cast<const int64_t *>(elements)[i]); break;
      case CUDNN_TYPE_FLOAT: add(static_cast<const float *>(elements)[i]); break;
      case CUDNN_TYPE_DOUBLE: add(static_cast<const double *>(elements)[i]); break;
      case CUDNN_TYPE_FRACTION: {
        const cudnnFraction_t &fraction = static_cast<const cudnnFraction_t *>(elements)[i];
        require(fraction.denominator == 1, "only whole fractions are simulated");
        add(fraction.numerator);
        break;
      }
      case CUDNN_TYPE_HANDLE:
      case CUDNN_TYPE_VOID_PTR: attribute.pointers.push_back(static_cast<void *const *>(elements)[i]); break;
      case CUDNN_TYPE_BACKEND_DESCRIPTOR: {
        const Descriptor &linked = find_finalized(static_cast<void *const *>(elements)[i]);
        attribute.links.push_back(std::static_pointer_cast<Descriptor>(share(linked)));
        break;
      }
      case CUDNN_TYPE_CHAR: fail(cudaErrorNotSupported, "serialised plans are not simulated");
      default: add(static_cast<const int32_t *>(elements)[i]);  // One of the enumerations.
    }
  }
  return attribute;
}

const Descriptor &engine_of(const Descriptor &plan) {
  return plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).link(CUDNN_ATTR_ENGINECFG_ENGINE);
}

void check_complete(const Descriptor &descriptor) {
  switch (descriptor.type) {
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      descriptor.integer(CUDNN_ATTR_ENGINEHEUR_MODE);
      stream_of(
          descriptor.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)[CUDNN_ATTR_OPERATIONGRAPH_HANDLE].pointers.at(0));
      break;
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR: fail(cudaErrorNotSupported, "only the heuristic's engines are simulated");
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR: descriptor.link(CUDNN_ATTR_ENGINECFG_ENGINE); break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      engine_of(descriptor);
      stream_of(descriptor[CUDNN_ATTR_EXECUTION_PLAN_HANDLE].pointers.at(0));
      break;
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
      require(descriptor[CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS].integers.size() ==
                  descriptor[CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS].pointers.size(),
              "the ids and the pointers differ in number");
      break;
    default: check_real(REAL(REAL_CUDNN, cudnnBackendFinalize)(descriptor.real));
  }
}

// Makes a descriptor that the program created into an answer.
Descriptor &fill(cudnnBackendDescriptor_t handle, cudnnBackendDescriptorType_t type,
                 const std::map<Descriptor::Name, Attribute> &attributes) {
  auto &descriptor = find<Descriptor>(handle);
  require(descriptor.type == type, "the descriptor for the answer is of another type");
  descriptor.attributes = attributes;
  descriptor.finalized = true;
  return descriptor;
}

int64_t offer_engines(const Descriptor &heuristic, int64_t room, const cudnnBackendDescriptor_t *configurations) {
  const std::vector<Engine> engines = engines_for(heuristic.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
  const auto count = static_cast<int64_t>(engines.size());
  for (int64_t i = 0; i < std::min(count, room); i++) {
    const auto engine = std::make_shared<Descriptor>();
    engine->attributes[CUDNN_ATTR_ENGINE_OPERATION_GRAPH] = heuristic[CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH];
    engine->attributes[CUDNN_ATTR_ENGINE_GLOBAL_INDEX].integers = {i};
    engine->traits = engines[i];
    fill(configurations[i], CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
         {{CUDNN_ATTR_ENGINECFG_ENGINE, {{}, {}, {}, {engine}}}});
  }
  return room > 0 ? std::min(count, room) : count;
}

// Writes up to `room` elements of an attribute that only an engine could know, and says how many there are.
int64_t answer(const Descriptor &descriptor, Descriptor::Name name, cudnnBackendAttributeType_t type, int64_t room,
               void *out) {
  const auto expect = [&](cudnnBackendAttributeType_t wanted) {
    require(type == wanted, "the attribute has another type");
  };
  const auto give = [&](cudnnBackendAttributeType_t wanted, auto value) {
    expect(wanted);
    if (room > 0) memcpy(out, &value, sizeof value);
    return 1;
  };
  auto *descriptors = static_cast<cudnnBackendDescriptor_t *>(out);
  switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:
      expect(CUDNN_TYPE_BACKEND_DESCRIPTOR);
      return offer_engines(descriptor, room, descriptors);
    case CUDNN_ATTR_ENGINECFG_ENGINE:
      expect(CUDNN_TYPE_BACKEND_DESCRIPTOR);
      if (room > 0) {
        const Descriptor &engine = descriptor.link(name);
        fill(*descriptors, CUDNN_BACKEND_ENGINE_DESCRIPTOR, engine.attributes).traits = engine.traits;
      }
      return 1;
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX: return give(CUDNN_TYPE_INT64, descriptor.integer(name));
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
      expect(CUDNN_TYPE_NUMERICAL_NOTE);
      std::copy_n(descriptor.traits.notes.begin(), std::min<size_t>(room, descriptor.traits.notes.size()),
                  static_cast<cudnnBackendNumericalNote_t *>(out));
      return static_cast<int64_t>(descriptor.traits.notes.size());
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
      expect(CUDNN_TYPE_BEHAVIOR_NOTE);
      return descriptor.traits.compiles ? give(type, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) : 0;
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
      return give(CUDNN_TYPE_INT64, engine_of(descriptor).traits.needs_workspace ? workspace_bytes : 0);
    default: fail(cudaErrorNotSupported, "reading attribute %d is not simulated", name);
  }
}

LibraryCall call_of(const Descriptor &plan, const Descriptor &pack) {
  const Descriptor &engine = engine_of(plan);
  const Sizes &ids = pack[CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS].integers;
  std::map<int64_t, void *> data;
  for (size_t i = 0; i < ids.size(); i++) data[ids[i]] = pack[CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS].pointers[i];
  require(data.size() == ids.size(), "the variant pack names an id twice");
  std::vector<Operand> operands;
  std::vector<std::shared_ptr<int64_t>> scalars;
  for (const auto &[id, descriptor] : tensors_of(engine.link(CUDNN_ATTR_ENGINE_OPERATION_GRAPH))) {
    if (descriptor->integer(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 0) != 0) continue;
    Tensor tensor = tensor_of(*descriptor);
    tensor.data = data[id];
    if (!tensor.data) fail(cudaErrorInvalidValue, "the variant pack has no data for tensor %ld", id);
    if (descriptor->integer(CUDNN_ATTR_TENSOR_IS_BY_VALUE, 0) != 0) {
      require(product(tensor.dims) == 1, "only scalars go by value");
      data[id] = memcpy(scalars.emplace_back(std::make_shared<int64_t>()).get(), tensor.data, size_of(tensor.type));
    } else {
      const auto alignment = static_cast<size_t>(descriptor->integer(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT));
      operands.push_back({"tensor " + std::to_string(id), tensor, alignment});
    }
  }
  require(operands.size() + scalars.size() == ids.size(), "the variant pack names a virtual or unknown tensor");
  void *workspace =
      pack.has(CUDNN_ATTR_VARIANT_PACK_WORKSPACE) ? pack[CUDNN_ATTR_VARIANT_PACK_WORKSPACE].pointers.at(0) : nullptr;
  // The plan owns the kernels, so it has to outlive every graph that they were captured into.
  const auto compute = [handle = plan.handle(), data, scalars] {
    const Descriptor &chosen = engine_of(find<Descriptor>(handle));
    run_operations(chosen.link(CUDNN_ATTR_ENGINE_OPERATION_GRAPH), data, !chosen.traits.notes.empty());
  };
  return {"cudnn", operands, engine.traits.needs_workspace, workspace, compute};
}

}  // namespace
}  // namespace simulator

using namespace simulator;

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *out_descriptor) {
  return cudnn_call([&] {
    cudnnBackendDescriptor_t real = nullptr;
    if (!needs_device(type)) check_real(REAL(REAL_CUDNN, cudnnBackendCreateDescriptor)(type, &real));
    auto &descriptor = create<Descriptor>(out_descriptor);
    descriptor.type = type;
    descriptor.real = real;
  });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  return cudnn_call([&] {
    if (!handle) return;
    const auto &descriptor = find<Descriptor>(handle);
    if (descriptor.real) check_real(REAL(REAL_CUDNN, cudnnBackendDestroyDescriptor)(descriptor.real));
    release(descriptor);
  });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void *elements) {
  return cudnn_call([&] {
    auto &descriptor = find<Descriptor>(handle);
    require(!descriptor.finalized, "the descriptor is finalised already");
    require(count > 0 && elements, "the attribute has no elements");
    const Attribute attribute = read_attribute(type, count, elements);
    if (descriptor.real && type != CUDNN_TYPE_HANDLE) {
      std::vector<cudnnBackendDescriptor_t> links;
      for (const auto &linked : attribute.links) links.push_back(linked->real);
      const void *forwarded = links.empty() ? elements : links.data();
      check_real(REAL(REAL_CUDNN, cudnnBackendSetAttribute)(descriptor.real, name, type, count, forwarded));
    }
    descriptor.attributes[name] = attribute;
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  return cudnn_call([&] {
    auto &descriptor = find<Descriptor>(handle);
    check_complete(descriptor);
    descriptor.finalized = true;
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room, int64_t *out_count,
                                       void *out_elements) {
  return cudnn_call([&] {
    const int64_t count = answer(find_finalized(handle), name, type, out_elements ? room : 0, out_elements);
    if (out_count) *out_count = count;
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
  return cudnn_call([&] { submit(stream_of(handle), call_of(find_finalized(plan), find_finalized(pack))); });
}
