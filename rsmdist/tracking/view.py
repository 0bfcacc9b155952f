"""The columns, order and charts that make MLflow's table a leaderboard.

The format is that of MLflow's saved views, which is undocumented: the browser test holds it.
"""

from typing import Any

from rsmdist.results.ledger import Ledger
from rsmdist.results.naming import varying
from rsmdist.tracking.runs import ORDER, SUPERSEDED, swept_params

VIEW = "rsmdist"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
MOST_SETTINGS = 12  # as a tag holds 5,000 characters
NAME, CREATED = "attributes.`Run Name`", "runDateAndNestInfo"
CURVES = ("pretrain_loss", "finetune_loss", "finetune_score")


def view_of(ledger: Ledger, superseded: bool) -> dict[str, Any]:
    """It filters only if it must, as MLflow blames an empty table on the filter."""
    swept = swept_params(ledger.rows, varying(ledger.rows))
    first, *tests = (name + "_mean" * ("seed" in swept) for name in ledger.shown_metrics)
    settings = [f"params.`{name}`" for name in swept.values()][:MOST_SETTINGS]
    # What decides comes first, as only some eight columns fit a laptop's screen.
    columns = [f"metrics.`{first}`", *settings, *(f"metrics.`{name}`" for name in tests)]
    widths = {name: 35 + 7 * len(name.split("`")[1]) for name in columns}
    columns += ["duration", "tags.`status`", "tags.`winner`", "tags.`reason`"]
    chart = {"type": "LINE", "metricSectionId": "Curves", "xAxisKey": "step", "scaleType": "linear"}
    return {
        "selectedColumns": [name for name in columns if name != "duration"],
        "columnOrder": [NAME, CREATED, *columns],
        "columnWidths": widths | {NAME: 220, CREATED: 130, "tags.`reason`": 420},
        "orderByKey": f"tags.`{ORDER}`",
        "orderByAsc": True,
        "searchFilter": f"tags.{SUPERSEDED} = 'false'" * superseded,
        "sweptParams": [f"params.`{name}`" for name in swept][:MOST_SETTINGS],  # for leaderboard.js
        "compareRunCharts": [chart | {"uuid": name, "metricKey": name} for name in CURVES],
        "compareRunSections": [
            {
                "uuid": name,
                "name": name,
                "display": "_ap" not in name,
                "isReordered": False,
                "columns": 2,
            }
            for name in ("Curves", "Model metrics", "test_ap", "refit_test_ap")
        ],
        "isAccordionReordered": True,
    }
