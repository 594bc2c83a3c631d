// Calls poolhouse from Node.js: npm install && node pool.mjs
import { decode, encode } from "@msgpack/msgpack";

const url = process.env.POOLHOUSE_URL ?? "http://127.0.0.1:8000";
const key = process.env.POOLHOUSE_API_KEY?.split(",")[0];

async function call(method, path, fields, resident) {
  const headers = { "Content-Type": "application/msgpack" };
  if (key) headers.Authorization = `Bearer ${key}`;
  // Lets a proxy find the replica that holds the tensor.
  if (resident) headers["Poolhouse-Replica"] = resident.id.slice(0, resident.id.lastIndexOf("."));

  const reply = await fetch(url + path, { method, headers, body: fields && encode(fields) });
  if (!reply.ok) throw new Error(`${reply.status}: ${await reply.text()}`);
  return reply.status === 204 ? undefined : decode(await reply.arrayBuffer());
}

// A decoded bin may be unaligned, so it is copied first.
const floats = (tensor) => new Float32Array(new Uint8Array(tensor.data).buffer);
const show = (name, tensor) => console.log(`${name} [${tensor.shape}]: ${floats(tensor).join(" ")}`);

const image = { dtype: "float32", shape: [1, 1, 4, 4], data: Float32Array.from({ length: 16 }, (_, i) => i) };

const pooled = await call("POST", "/v1/pool", { input: image, mode: "max", kernel_size: 2 });
show("max_pool", pooled.output);

const resident = await call("POST", "/v1/tensors", { tensor: image });
try {
  const query = { input: resident, boxes: [[0, 0, 0, 2, 2]], output_size: 2 };
  show("roi_pool", (await call("POST", "/v1/roi_pool", query, resident)).output);
} finally {
  await call("DELETE", `/v1/tensors/${resident.id}`, undefined, resident);
}
