// MLflow keeps a page's columns, order and charts in the browser's storage, and applies an
// experiment's saved view only when a link names it. Here that view is each page's starting state.
// What the user then changes stays, until the sweep's own view changes.
(() => {
  const read = Storage.prototype.getItem;
  const TABLE = /-ExperimentPage-(\[.*\])-ReactComponentState$/;
  const RUN_CHARTS = /-RunPage-.*-model-chartUIState$/;
  const DEFAULTS = new Map([
    ["mlflow.workflowType_v1", '"machine_learning"'],
    ["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true"], // its panel would cover the scores
  ]);

  function viewOf(id) {
    const request = new XMLHttpRequest();
    const query = new URLSearchParams({ experiment_id: id });
    request.open("GET", `ajax-api/2.0/mlflow/experiments/get?${query}`, false);
    request.send();
    const tags = JSON.parse(request.responseText).experiment?.tags ?? [];
    const tag = tags.find(({ key }) => key === "mlflow.sharedViewState.rsmdist");
    return tag && JSON.parse(tag.value);
  }

  // Every run has `_score` and its settings' full names, whatever its sweep ranked by and swept.
  function merged(views) {
    if (views.length === 1) return views[0];
    const score = "metrics.`_score`", experiment = "attributes.`Experiment Name`";
    const all = (name) => views.flatMap((view) => view[name] ?? []);
    const first = [experiment, score, ...all("sweptParams")];
    const rest = (name) => all(name).filter((column) => !column.startsWith("params."));
    const pinned = views[0].columnOrder?.slice(0, 2) ?? [];
    const widths = [...views.map((view) => view.columnWidths), { [experiment]: 130, [score]: 80 }];
    widths.push(Object.fromEntries(all("sweptParams").map((name) => [name, 7 * name.length - 25])));
    return {
      ...views[0],
      searchFilter: all("searchFilter").find(Boolean) ?? "",
      selectedColumns: [...new Set([...first, ...rest("selectedColumns")])],
      columnOrder: [...new Set([...pinned, ...first, ...rest("columnOrder")])],
      columnWidths: Object.assign({}, ...widths),
    };
  }

  function seedTable(storage, key, ids) {
    const views = ids.map(viewOf);
    if (!views.length || !views.every(Boolean)) return;
    const view = JSON.stringify(merged(views));
    if (read.call(storage, `rsmdist-${key}`) === view) return;
    storage.setItem(`rsmdist-${key}`, view);
    storage.setItem(key, view);
  }

  function seedCharts(storage, key) {
    const section = { uuid: "model", name: "Model metrics", display: true, isReordered: false };
    const state = { compareRunCharts: [], compareRunSections: [section] };
    const flags = { isAccordionReordered: true, autoRefreshEnabled: true };
    storage.setItem(key, JSON.stringify({ ...state, ...flags }));
  }

  Storage.prototype.getItem = function (key) {
    try {
      const table = TABLE.exec(key);
      if (table) seedTable(this, key, JSON.parse(table[1]));
      if (RUN_CHARTS.test(key) && !read.call(this, key)) seedCharts(this, key);
    } catch (error) {
      console.warn("rsmdist: MLflow's own view stays.", error);
    }
    return read.call(this, key) ?? DEFAULTS.get(key) ?? null;
  };
})();
