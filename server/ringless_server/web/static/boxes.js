// Drawing boxes round birds, by pointer or by keyboard. Boxes are left, top, right and bottom in the picture's pixels.

const STEP = 0.02;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export async function drawBoxes(form) {
  const canvas = form.querySelector(".canvas");
  const picture = canvas.querySelector("img");
  const boxes = JSON.parse(form.dataset.boxes);
  form.elements.boxes.value = JSON.stringify(boxes);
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
    const within = (share) => Math.min(1, Math.max(0, share));
    return [within((event.clientX - edges.left) / edges.width) * width, within((event.clientY - edges.top) / edges.height) * height];
  }

  canvas.onpointerdown = (start) => {
    const [x, y] = place(start);
    const index = boxes.length;
    canvas.setPointerCapture(start.pointerId);
    canvas.onpointermove = (event) => {
      const [toX, toY] = place(event);
      boxes[index] = [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
      draw();
    };
    canvas.onlostpointercapture = () => {
      canvas.onpointermove = null;
      const [left, top, right, bottom] = boxes[index] ?? [0, 0, 0, 0];
      if (Math.min(right - left, bottom - top) < STEP * height) boxes.length = index;
      draw();
    };
  };

  canvas.onkeydown = (event) => {
    const box = boxes.at(-1);
    if (!box || !ARROWS[event.key]) return;
    event.preventDefault();
    const shift = [ARROWS[event.key][0] * STEP * width, ARROWS[event.key][1] * STEP * height];
    for (const side of event.shiftKey ? [2, 3] : [0, 1, 2, 3]) box[side] += shift[side % 2];
    draw();
  };

  form.querySelector("[data-box=add]").onclick = () => {
    boxes.push([0.35 * width, 0.35 * height, 0.65 * width, 0.65 * height]);
    draw();
    canvas.focus();
  };
  form.querySelector("[data-box=remove]").onclick = () => {
    boxes.pop();
    draw();
  };
  draw();
  form.dataset.ready = "";
}
