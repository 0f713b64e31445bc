// The script of an exported page (export.py). It makes three.js's objects from the state of pythreejs's widgets, and
// draws each scene on its canvas whenever the one camera moves.
"use strict";

const description = JSON.parse(document.getElementById("description").textContent);
const { width, height } = description.size;

const ARRAY_TYPES = { float32: Float32Array, uint32: Uint32Array, uint16: Uint16Array, uint8: Uint8Array };
const ZOOM_PER_NOTCH = 1.08;
const LEFT_BUTTON = 1;

// ------------------------------------------------------------------------------------------------- Wide lines

// WebGL's own lines are one pixel wide. So each segment is an instance of a rectangle, whose corners have
// x = 0 at the segment's start and 1 at its end, and y = -1 and 1 on its two sides.
const RECTANGLE_CORNERS = [0, -1, 0, 1, -1, 0, 1, 1, 0, 0, 1, 0];
const RECTANGLE_TRIANGLES = [0, 1, 2, 0, 2, 3];

const WIDE_LINE_VERTICES = `
  attribute vec3 start, end;
  uniform vec2 resolution;
  uniform float linewidth, near;

  // One end of a segment, in clip space. If it is behind the near plane, it moves up to that along the segment.
  vec4 clipped(vec3 thisEnd, vec3 otherEnd) {
    vec4 here = modelViewMatrix * vec4(thisEnd, 1);
    vec4 there = modelViewMatrix * vec4(otherEnd, 1);
    if (here.z > -near && there.z < -near) here = mix(here, there, (-near - here.z) / (there.z - here.z));
    return projectionMatrix * here;
  }

  void main() {
    vec4 tail = clipped(start, end);
    vec4 head = clipped(end, start);
    vec2 along = normalize((head.xy / head.w - tail.xy / tail.w) * resolution);
    vec2 across = vec2(-along.y, along.x);
    vec2 outward = along * (position.x - 0.5) + across * position.y;  // a little past each end, to close the joints
    gl_Position = position.x == 0.0 ? tail : head;
    gl_Position.xy += outward * linewidth / resolution * gl_Position.w;
  }`;

const WIDE_LINE_FRAGMENTS = `
  uniform vec3 color;
  void main() { gl_FragColor = vec4(color, 1); }`;

function wideLineGeometry({ positions }) {
  const geometry = new THREE.InstancedBufferGeometry();
  geometry.setIndex(RECTANGLE_TRIANGLES);
  geometry.addAttribute("position", new THREE.Float32BufferAttribute(RECTANGLE_CORNERS, 3));
  const segments = new THREE.InstancedInterleavedBuffer(positions.numbers, 6);
  geometry.addAttribute("start", new THREE.InterleavedBufferAttribute(segments, 3, 0));
  geometry.addAttribute("end", new THREE.InterleavedBufferAttribute(segments, 3, 3));
  return geometry;
}

function wideLineMaterial({ color = "white", linewidth = 1, ...others }) {
  const uniforms = {
    color: { value: new THREE.Color(color) },
    linewidth: { value: linewidth },
    resolution: { value: new THREE.Vector2(width, height) },
    near: { value: description.lens.near },
  };
  const shaders = { vertexShader: WIDE_LINE_VERTICES, fragmentShader: WIDE_LINE_FRAGMENTS };
  return new THREE.ShaderMaterial({ uniforms, ...shaders, ...others });
}

// ----------------------------------------------------------------------------------------------------- Scenes

const objects = new Map(); // by the references of their widgets

// A value of a widget's state, with each reference, enum and array replaced by the thing itself.
function revived(value) {
  if (objects.has(value)) return objects.get(value);
  if (typeof value === "string") return typeof THREE[value] === "number" ? THREE[value] : value;
  if (typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(revived);
  if (value.dtype) return { numbers: decoded(value.buffer, ARRAY_TYPES[value.dtype]), shape: value.shape };
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, revived(item)]));
}

function decoded(base64, ArrayType) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new ArrayType(bytes.buffer);
}

function drawable(Type, { geometry, material, renderOrder = 0 }) {
  return Object.assign(new Type(geometry, material), { renderOrder, frustumCulled: false });
}

// For each class that is not simply made from its properties.
const MAKERS = {
  BufferAttribute({ array, normalized }) {
    const [, itemSize = 1] = array.shape;
    return new THREE.BufferAttribute(array.numbers, itemSize, normalized);
  },
  BufferGeometry({ attributes, index }) {
    const geometry = new THREE.BufferGeometry();
    for (const [name, attribute] of Object.entries(attributes)) geometry.addAttribute(name, attribute);
    if (index) geometry.setIndex(index);
    return geometry;
  },
  DataTexture({ data, ...others }) {
    const [rows, columns] = data.shape;
    return Object.assign(new THREE.DataTexture(data.numbers, columns, rows), others, { needsUpdate: true });
  },
  LineSegmentsGeometry: wideLineGeometry,
  LineMaterial: wideLineMaterial,
  LineSegments2: (properties) => drawable(THREE.Mesh, properties),
  LineSegments: (properties) => drawable(THREE.LineSegments, properties),
  Mesh: (properties) => drawable(THREE.Mesh, properties),
  Points: (properties) => drawable(THREE.Points, properties),
  Scene: ({ children }) => new THREE.Scene().add(...children),
};

for (const { reference, type, properties } of description.widgets) {
  const make = MAKERS[type] ?? ((values) => new THREE[type](values));
  objects.set(reference, make(revived(properties)));
}

// ---------------------------------------------------------------------------------------------------- Drawing

const { fov, near, far } = description.lens;
const camera = new THREE.PerspectiveCamera(fov, width / height, near, far);
const target = new THREE.Vector3(...description.target);
const orbit = new THREE.Spherical().setFromVector3(new THREE.Vector3(...description.eye).sub(target));

// A page may have only a few WebGL contexts. So one renderer draws all scenes, and each canvas gets a copy.
const renderer = new THREE.WebGLRenderer({ antialias: true, alpha: true });
renderer.setPixelRatio(devicePixelRatio);
renderer.setSize(width, height);
const canvases = document.querySelectorAll("canvas");

function draw() {
  camera.position.setFromSpherical(orbit).add(target);
  camera.lookAt(target);
  canvases.forEach((canvas, number) => {
    renderer.render(objects.get(description.scenes[number]), camera);
    const context = canvas.getContext("2d");
    context.clearRect(0, 0, canvas.width, canvas.height);
    context.drawImage(renderer.domElement, 0, 0);
  });
}

let requestedFrame = 0;

function drawSoon() {
  cancelAnimationFrame(requestedFrame);
  requestedFrame = requestAnimationFrame(draw);
}

// -------------------------------------------------------------------------------------------------- The mouse

// `right` and `down` are distances on the screen, as shares of a canvas's height.
function turn(right, down) {
  orbit.theta -= 2 * Math.PI * right;
  orbit.phi -= 2 * Math.PI * down;
  orbit.makeSafe();
}

function pan(right, down) {
  const heightAtTarget = 2 * orbit.radius * Math.tan(THREE.Math.degToRad(fov / 2));
  target.add(new THREE.Vector3(-right, down, 0).multiplyScalar(heightAtTarget).applyQuaternion(camera.quaternion));
}

function zoom(notches) {
  const { least, most } = description.distances;
  orbit.radius = THREE.Math.clamp(orbit.radius * ZOOM_PER_NOTCH ** notches, least, most);
}

function listenTo(canvas) {
  let last; // the event before, in a drag
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    last = event;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId) || event.pointerId !== last.pointerId) return;
    const move = event.buttons === LEFT_BUTTON && !event.ctrlKey ? turn : pan;
    move((event.clientX - last.clientX) / canvas.clientHeight, (event.clientY - last.clientY) / canvas.clientHeight);
    last = event;
    drawSoon();
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.sign(event.deltaY));
    drawSoon();
  });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
}

for (const canvas of canvases) {
  canvas.width = renderer.domElement.width;
  canvas.height = renderer.domElement.height;
  canvas.style.width = `${width}px`;
  listenTo(canvas);
}
draw();
document.querySelector("main").classList.add("drawn");
