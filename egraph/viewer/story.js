// What went into a root, what came out, and the steps between.

function drawnEnd(kind, title, text, cost) {
  if (text === undefined) return null;
  return element(
    "div",
    { class: `end ${kind}` },
    element("span", { class: "quiet" }, title),
    element("code", {}, text),
    element("span", { class: "cost" }, cost && `cost ${cost}`),
  );
}

function drawnStep(step) {
  if (!step) return element("li", {}, quiet("This step is damaged in the file."));
  const conditions = step.under.flatMap((text, place) => [place > 0 && " and ", element("code", {}, text)]);
  return element(
    "li",
    {},
    element("span", { class: "rule" }, step.rule),
    conditions.length > 0 && element("span", { class: "under" }, " only where ", conditions),
    element(
      "div",
      { class: "equality" },
      element("code", { class: "before" }, step.before),
      element("span", {}, "\u2192 ", element("code", { class: "after" }, step.after)),
    ),
  );
}

function drawnStory(story, isAlone) {
  const steps = element("ol", { class: "steps" });
  appendPaged(steps, story.steps ?? [], drawnStep);
  const unexplained = story.input === story.result ? "The input is unchanged." : "The file records no steps.";
  return element(
    "div",
    { class: "story" },
    !isAlone && story.name && element("h3", {}, story.name),
    drawnEnd("input", "Input", story.input, story.input_cost),
    drawnEnd("result", "Result", story.result, story.cost),
    [story.input, story.result].some((text) => text?.startsWith("Layout.strided(")) &&
      quiet("Here a strided layout pays only for its strides. A member below also pays for its coordinates' products."),
    story.steps?.length ? [element("h3", {}, `Steps (${story.steps.length})`), steps] : null,
    story.left_out
      ? quiet(`The file leaves out the last ${counted(story.left_out, "step")}, for length.`)
      : !story.steps?.length && quiet(unexplained),
  );
}

function drawStories(section, stories) {
  section.replaceChildren();
  appendPaged(section, stories, (story) => drawnStory(story, stories.length === 1));
}
