// Decides what a press means as it happens, since a busy kernel would answer after the camera has begun to turn.
// A press that is not claimed here goes on to pythreejs's orbit controls. input.py lists the messages.

const REACH = { mouse: 9, touch: 20 }; // pixels within which a mark counts as pressed
const STILL = { mouse: 3, touch: 8 }; // pixels that a click may move
const DOUBLE_CLICK_MILLISECONDS = 400;
const MOST_HOVERED = 20000; // vertices, past which looking for one on each move is too slow
const MOST_TRIED = 8; // vertices under the pointer that are tested against the surface
const ROUNDING = 1e-3; // of a distance on the stage

/** What is drawn where. Places are [x, y] in the window's pixels, and points are [x, y, z] on the stage. */
function sight(renderer, view) {
  const camera = renderer.get("camera").obj;
  const frame = view.querySelector("canvas, img").getBoundingClientRect();
  const scratch = camera.position.clone();
  const vector = (...xyz) => scratch.clone().set(...xyz);
  const drawn = (name) => renderer.get("scene").obj.children.filter((each) => name.test(each.name));
  const positions = ({ geometry: { attributes } }) => (attributes.instanceStart?.data ?? attributes.position).array;
  const middle = [frame.left + frame.width / 2, frame.top + frame.height / 2];
  camera.updateMatrixWorld();

  function placeOf(array, start) {
    const { x, y, z } = scratch.fromArray(array, start).project(camera);
    return z > 1 ? [NaN, NaN] : [middle[0] + (x * frame.width) / 2, middle[1] - (y * frame.height) / 2];
  }

  /** The distances at which the ray toward a point crosses some meshes. three.js's bounding spheres are stale. */
  function crossings(meshes, point) {
    const ray = { origin: camera.position, direction: point.clone().sub(camera.position).normalize() };
    const caster = { ray: { ...ray, intersectsSphere: () => true }, near: 0, far: Infinity };
    const hits = [];
    meshes.forEach((mesh) => mesh.raycast(caster, hits));
    return hits.map((hit) => hit.distance).sort((a, b) => a - b);
  }

  /** A vertex may lie just under the surface, as in a hollow. Past the middle of the solid, it is on the far side. */
  function isOnNearSide(point) {
    const [entry, ...later] = crossings(drawn(/^surface [\d.]+$/), point);
    const exit = later.find((distance) => distance > entry + ROUNDING);
    return exit === undefined || point.distanceTo(camera.position) < (entry + exit) / 2;
  }

  return {
    vertexCount: () => drawn(/^handles( \d+)?$/).reduce((sum, dots) => sum + positions(dots).length / 3, 0),

    /** A place as Python gets it: the camera, and coordinates in which the view's height runs from -1 to 1. */
    pointer: ([x, y]) => ({
      position: camera.position.toArray(),
      facing: camera.getWorldDirection(vector(0, 0, 0)).toArray(),
      at: [(2 * (x - middle[0])) / frame.height, (2 * (middle[1] - y)) / frame.height],
      pixel: 2 / frame.height,
    }),

    /** The nearest vertex on the near side, as { point, place }. */
    vertexAt([x, y], reach) {
      const near = [];
      for (const array of drawn(/^handles( \d+)?$/).map(positions)) {
        for (let start = 0; start < array.length; start += 3) {
          const place = placeOf(array, start);
          const miss = Math.hypot(place[0] - x, place[1] - y);
          if (miss > reach || Number.isNaN(miss)) continue;
          const point = vector(0, 0, 0).fromArray(array, start);
          near.push({ point, place, cost: miss / reach + point.distanceTo(camera.position) });
        }
      }
      near.sort((a, b) => a.cost - b.cost);
      return near.slice(0, MOST_TRIED).find(({ point }) => isOnNearSide(point));
    },

    /** Whether a place is on the selected faces, or near the selected edges or vertices. */
    isOnSelection(place, reach) {
      const onScreen = [(2 * (place[0] - middle[0])) / frame.width, (2 * (middle[1] - place[1])) / frame.height];
      if (crossings(drawn(/^selected faces$/), vector(...onScreen, 0.5).unproject(camera)).length) return true;
      return drawn(/^selection( hidden)?$/).some((marks) => {
        const array = positions(marks);
        const toHead = marks.isPoints ? 0 : 3; // a dot is a segment whose ends are the same
        for (let tail = 0; tail < array.length; tail += toHead + 3) {
          if (distanceToSegment(place, placeOf(array, tail), placeOf(array, tail + toHead)) < reach) return true;
        }
        return false;
      });
    },
  };
}

function distanceToSegment([x, y], [tailX, tailY], [headX, headY]) {
  const [alongX, alongY] = [headX - tailX, headY - tailY];
  const share = ((x - tailX) * alongX + (y - tailY) * alongY) / (alongX ** 2 + alongY ** 2 || 1);
  const t = Math.min(Math.max(share, 0), 1);
  return Math.hypot(tailX + t * alongX - x, tailY + t * alongY - y);
}

/** Listens to a view that is on the page, until `signal` aborts. */
function listen(model, el, renderer, signal) {
  const view = el.closest(".sl-view");
  const on = (target, type, act) => target.addEventListener(type, act, { capture: true, signal });
  const outline = el.appendChild(document.createElement("div")); // a ring round a vertex, or the box
  let press = null;
  let lastClick = { time: -Infinity };

  const placeOf = (event) => [event.clientX, event.clientY];
  const deviceOf = (event) => (event.pointerType === "touch" ? "touch" : "mouse");
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

  function showOutline(className, [x, y] = [0, 0], [otherX, otherY] = [x, y]) {
    const frame = view.getBoundingClientRect();
    outline.className = className;
    outline.style.cssText = `left: ${Math.min(x, otherX) - frame.left}px; top: ${Math.min(y, otherY) - frame.top}px;
      width: ${Math.abs(otherX - x)}px; height: ${Math.abs(otherY - y)}px`;
  }

  /** What is under the pointer, and what a drag from there would be: "box", "drag", or null for the camera. */
  function meaningOf(event, seen) {
    const [tool, reach] = [model.get("tool"), REACH[deviceOf(event)]];
    if (tool === "probe" || event.altKey || event.ctrlKey || event.metaKey) return { claim: null };
    const vertex = model.get("picks_vertices") ? seen.vertexAt(placeOf(event), reach) : undefined;
    if (tool === "select" || event.shiftKey) return { vertex, claim: "box" };
    const grabs = (vertex && tool === "move") || seen.isOnSelection(placeOf(event), reach);
    return { vertex, claim: grabs ? "drag" : null };
  }

  function message(type, event) {
    const { id, start, vertex, shift } = press;
    const end = sight(renderer, view).pointer(placeOf(event));
    return { type, id, start, end, shift, vertex: vertex?.point.toArray() ?? null };
  }

  function hover(event) {
    const seen = sight(renderer, view);
    const { vertex, claim } = event.buttons || seen.vertexCount() > MOST_HOVERED ? {} : meaningOf(event, seen);
    view.dataset.claim = claim ?? "";
    showOutline(vertex ? "sl-ring" : "", vertex?.place);
  }

  on(view, "pointerdown", (event) => {
    view.focus({ preventScroll: true });
    if (!event.isPrimary && press) press.moved = true; // two fingers make no click
    if (event.button !== 0 || !event.isPrimary || !event.target.matches("canvas, img")) return;
    const seen = sight(renderer, view);
    const place = placeOf(event);
    press = { id: Math.random(), place, start: seen.pointer(place), shift: event.shiftKey, ...meaningOf(event, seen) };
    if (press.claim) view.setPointerCapture(event.pointerId);
  });
  for (const type of ["mousedown", "touchstart"]) {
    on(view, type, (event) => {
      if (!press?.claim) return;
      event.preventDefault();
      event.stopPropagation(); // so the orbit controls never start
    });
  }
  on(view, "pointermove", (event) => {
    if (!press) return hover(event);
    if (!event.isPrimary) return;
    press.moved ||= apart(placeOf(event), press.place) > STILL[deviceOf(event)];
    if (!press.moved) return;
    showOutline(press.claim === "box" ? "sl-box" : "", press.place, placeOf(event));
    if (press.claim === "drag") {
      model.set("dragging", message("drag", event));
      model.save_changes(); // which keeps only the latest while the kernel is behind
    }
  });
  on(window, "pointerup", (event) => {
    if (!press || !event.isPrimary) return;
    if (!press.moved) {
      const soon = event.timeStamp - lastClick.time < DOUBLE_CLICK_MILLISECONDS;
      const isDouble = soon && apart(press.place, lastClick.place) <= STILL[deviceOf(event)];
      model.send(message(isDouble ? "double click" : "click", event));
      lastClick = { time: isDouble ? -Infinity : event.timeStamp, place: press.place };
    } else if (press.claim) {
      model.send(message(press.claim === "box" ? "box" : "drop", event));
    }
    press = null;
    showOutline("");
  });
  on(window, "pointercancel", () => (press = null));
  on(view, "pointerleave", () => showOutline(""));

  // While the focus is in the lab, the notebook hears only Ctrl+S and Enter: its D, D would delete the cell.
  const lab = view.closest(".sl-lab") ?? view;
  lab.tabIndex = -1;
  view.tabIndex = 0;
  on(window, "keydown", (event) => {
    if (model.get("keys_used").length === 0 || !lab.contains(event.target)) return;
    const control = event.ctrlKey || event.metaKey ? "ctrl+" : "";
    const key = control + (control && event.shiftKey ? "shift+" : "") + event.key.toLowerCase();
    event.target.toggleAttribute("data-lm-suppress-shortcuts", key !== "ctrl+s" && event.key !== "Enter");
    const isTyping = event.target.matches(control ? "input:not([type=checkbox])" : "input:not([type=checkbox]), select");
    if (isTyping || event.altKey || !model.get("keys_used").includes(key)) return;
    event.preventDefault();
    if (!event.repeat || control) model.send({ type: "key", key });
  });

  model.on("change:tool", () => (view.dataset.tool = model.get("tool")));
  view.dataset.tool = model.get("tool");
}

async function render({ model, el }) {
  const renderer = await model.widget_manager.get_model(model.get("renderer").replace("IPY_MODEL_", ""));
  const removed = new AbortController();
  const arrival = new ResizeObserver(() => {
    if (!el.isConnected) return;
    arrival.disconnect();
    listen(model, el, renderer, removed.signal);
  });
  arrival.observe(el);
  return () => {
    arrival.disconnect();
    removed.abort();
  };
}

export default { render };
