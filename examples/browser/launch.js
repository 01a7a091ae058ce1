// Runs a case that `kernwright compile --target wgsl` has exported.

const FORMAT_VERSION = 1;
const SETTERS = {
  int32: (view, at, value) => view.setInt32(at, value, true),
  uint32: (view, at, value) => view.setUint32(at, value, true),
  bool: (view, at, value) => view.setUint32(at, value, true),
  int64: (view, at, value) => view.setBigInt64(at, BigInt(value), true),
  float32: (view, at, value) => view.setFloat32(at, Number(value), true),
};

async function get(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot read ${url}: ${response.status}`);
  return response;
}

/** The shaders of a case in launch order, from the address of any of its JSON files. */
export async function loadCase(url) {
  const base = new URL(url, location.href);
  const { version, order } = await (await get(base)).json();
  if (version !== FORMAT_VERSION) throw new Error(`${url} has the unknown version ${version}`);
  return Promise.all(order.map(async (name) => {
    const launch = await (await get(new URL(name, base))).json();
    return { ...launch, code: await (await get(new URL(launch.shader, base))).text() };
  }));
}

/** Takes a typed array for each input's buffer, and gives an ArrayBuffer for each output's. */
export async function runCase(shaders, inputs) {
  const device = await openDevice(shaders[0]);
  try {
    device.pushErrorScope("validation");
    const described = Object.entries(shaders[0].buffers);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffers = {};
    for (const [name, { role, size }] of described) {
      buffers[name] = device.createBuffer({ size, usage });
      if (role === "input") write(device, buffers[name], 0, inputs[name]);
    }
    for (const shader of shaders) {
      for (const step of shader.before) transfer(device, buffers, step);
      launch(device, buffers, shader);
      for (const step of shader.after) transfer(device, buffers, step);
    }
    const error = await device.popErrorScope();
    if (error) throw new Error(error.message);

    const outputs = {};
    for (const [name, { role }] of described) {
      if (role === "output") outputs[name] = await read(device, buffers[name]);
      if (role === "status" && new Int32Array(await read(device, buffers[name]))[0] !== 0) {
        throw new Error("a check in the kernel failed on these inputs");
      }
    }
    return outputs;
  } finally {
    device.destroy();
  }
}

async function openDevice({ features, limits, least_subgroup_size }) {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error("this browser offers no WebGPU adapter");
  if (least_subgroup_size && !(adapter.info.subgroupMinSize >= least_subgroup_size)) {
    throw new Error(`these shaders need subgroups of at least ${least_subgroup_size} threads`);
  }
  return adapter.requestDevice({ requiredFeatures: features, requiredLimits: limits });
}

function launch(device, buffers, shader) {
  const { uniforms, bindings } = shader;
  const slots = bindings.map(({ binding, type }) => ({ binding, buffer: { type } }));
  if (uniforms) slots.push({ binding: uniforms.binding, buffer: { type: "uniform" } });
  const layout = device.createBindGroupLayout({
    entries: slots.map((slot) => ({ ...slot, visibility: GPUShaderStage.COMPUTE })),
  });
  const module = device.createShaderModule({ code: shader.code });
  const pipeline = device.createComputePipeline({
    layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    compute: { module, entryPoint: shader.entry_point },
  });

  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  for (const dispatch of shader.dispatches) {
    const entries = bindings.map(({ binding, buffer }, i) => (
      { binding, resource: { buffer: buffers[buffer], ...dispatch.ranges[i] } }
    ));
    if (uniforms) {
      const buffer = uniformBuffer(device, uniforms, dispatch.uniforms);
      entries.push({ binding: uniforms.binding, resource: { buffer } });
    }
    pass.setBindGroup(0, device.createBindGroup({ layout, entries }));
    pass.dispatchWorkgroups(...dispatch.workgroups);
  }
  pass.end();
  device.queue.submit([encoder.finish()]);
}

function uniformBuffer(device, { size, fields }, values) {
  const view = new DataView(new ArrayBuffer(size));
  fields.forEach(({ type, offset }, i) => SETTERS[type](view, offset, values[i]));
  const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
  const buffer = device.createBuffer({ size, usage });
  write(device, buffer, 0, view);
  return buffer;
}

function transfer(device, buffers, { action, buffer, offset, size, data, source, source_offset }) {
  const target = buffers[buffer];
  if (action === "write") {
    write(device, target, offset, Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0)));
    return;
  }
  const encoder = device.createCommandEncoder();
  if (action === "clear") encoder.clearBuffer(target, offset, size);
  else encoder.copyBufferToBuffer(buffers[source], source_offset, target, offset, size);
  device.queue.submit([encoder.finish()]);
}

function write(device, buffer, offset, array) {
  const words = new Uint8Array(Math.ceil(array.byteLength / 4) * 4);
  words.set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
  device.queue.writeBuffer(buffer, offset, words);
}

async function read(device, buffer) {
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const copy = device.createBuffer({ size: buffer.size, usage });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  return copy.getMappedRange().slice(0);
}
