// Drawing boxes round birds, by pointer or by keyboard. Boxes are left, top, right and bottom in the picture's pixels.

const STEP = 0.02;
const GRIP_PIXELS = 16;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CORNERS = [[0, 1], [2, 1], [0, 3], [2, 3]];

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

export async function drawBoxes(form) {
  const canvas = form.querySelector(".canvas");
  const picture = canvas.querySelector("img");
  // The last one is selected: keys and buttons act on it.
  const boxes = JSON.parse(form.elements.boxes.value);
  const [width, height] = await (await fetch(`/api/pictures/${form.dataset.picture}/size`)).json();

  function draw() {
    form.elements.boxes.value = JSON.stringify(boxes);
    const frames = boxes.map(([left, top, right, bottom]) => {
      const frame = document.createElement("div");
      frame.style.inset = [top / height, 1 - right / width, 1 - bottom / height, left / width].map((share) => `${100 * share}%`).join(" ");
      return frame;
    });
    canvas.replaceChildren(picture, ...frames);
  }

  function place(event) {
    const edges = canvas.getBoundingClientRect();
    return [clamp((event.clientX - edges.left) / edges.width, 0, 1) * width, clamp((event.clientY - edges.top) / edges.height, 0, 1) * height];
  }

  function moved([left, top, right, bottom], across, down) {
    const [x, y] = [clamp(across, -left, width - right), clamp(down, -top, height - bottom)];
    return [left + x, top + y, right + x, bottom + y];
  }

  const between = ([x, y], [toX, toY]) => [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];

  // Selects the box under the pointer, or starts a new one. Returns what a drag to another point makes of it.
  function grip([x, y]) {
    const reach = (GRIP_PIXELS * width) / canvas.clientWidth;
    const cornerOf = (box) => CORNERS.find(([side, end]) => Math.hypot(box[side] - x, box[end] - y) < Math.min(reach, (box[2] - box[0]) / 2));
    const box = boxes.findLast(cornerOf) ?? boxes.findLast(([left, top, right, bottom]) => left < x && x < right && top < y && y < bottom);
    boxes.push(box ? boxes.splice(boxes.indexOf(box), 1)[0] : [x, y, x, y]);
    if (!box) return (to) => between([x, y], to);
    const corner = cornerOf(box);
    if (corner) return (to) => between([box[2 - corner[0]], box[4 - corner[1]]], to);
    return ([toX, toY]) => moved(box, toX - x, toY - y);
  }

  canvas.onpointerdown = (start) => {
    const dragged = grip(place(start));
    const index = boxes.length - 1;
    const before = boxes[index];
    canvas.setPointerCapture(start.pointerId);
    canvas.onpointermove = (event) => {
      boxes[index] = dragged(place(event));
      draw();
    };
    canvas.onlostpointercapture = () => {
      canvas.onpointermove = null;
      const isTiny = ([left, top, right, bottom]) => Math.min(right - left, bottom - top) < STEP * height;
      if (isTiny(boxes[index])) boxes.splice(index, 1, ...(before[0] === before[2] ? [] : [before]));
      draw();
    };
  };

  canvas.onkeydown = (event) => {
    const box = boxes.at(-1);
    if (!box || !ARROWS[event.key]) return;
    event.preventDefault();
    const [across, down] = [ARROWS[event.key][0] * STEP * width, ARROWS[event.key][1] * STEP * height];
    const corner = [clamp(box[2] + across, box[0] + STEP * width, width), clamp(box[3] + down, box[1] + STEP * height, height)];
    boxes[boxes.length - 1] = event.shiftKey ? between(box, corner) : moved(box, across, down);
    draw();
  };

  const actions = {
    add: () => boxes.push([0.35 * width, 0.35 * height, 0.65 * width, 0.65 * height]),
    next: () => boxes.push(...boxes.splice(0, 1)),
    remove: () => boxes.pop(),
  };
  for (const button of form.querySelectorAll("[data-box]")) {
    button.onclick = () => {
      actions[button.dataset.box]();
      draw();
      canvas.focus({ preventScroll: true });
    };
  }
  draw();
  form.dataset.ready = "";
}
