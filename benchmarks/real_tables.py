"""The real tables and the models that the benchmarks of the attacker use."""

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

CREDIT = {"label": "default payment next month", "header_row": 2}

# By name: the file, how to read it, its commoner and its rarer class, and six of its features.
TABLES = {
    "adult": ("adult.data.gz", {"label": 14}, ("<=50K", ">50K"), "0 2 6 4 12 13"),
    "credit": (
        "credit-default.csv.gz",
        CREDIT,
        (0, 1),
        "LIMIT_BAL BILL_AMT3 AGE EDUCATION PAY_4 PAY_AMT6",
    ),
    "telco": (
        "telco-churn.csv.gz",
        {"label": "Churn"},
        ("No", "Yes"),
        "MonthlyCharges tenure PaymentMethod TotalCharges Contract MultipleLines",
    ),
    "higgs": ("HIGGS-51k.csv.gz", {"label": 0}, (1, 0), "10 19 1 4 14 26"),
    "bank": ("bank.csv", {"label": "y"}, ("no", "yes"), "age balance job day campaign month"),
    "bank-additional": (
        "bank-additional.csv.gz",
        {"label": "y"},
        ("no", "yes"),
        "age euribor3m job campaign cons.conf.idx education",
    ),
    "nsl-kdd": (
        "nsl-kdd.csv.gz",
        {"label": "41"},
        ("normal", "attack"),
        "4 22 2 0 31 32",
    ),
    "loans": (
        "loans-2007-2011.csv.gz",
        {"name": "loan"},
        (0, 1),
        "annual_inc dti loan_amnt revol_util open_acc purpose",
    ),
    "covtype": ("covtype.data.gz", {"label": 54}, (2, 3), "2 5 1 3 7 9"),
}
HELD_OUT = "bank-additional", "loans"  # nothing was tuned on these


def lightgbm():
    return pipeline(LGBMClassifier(n_estimators=40, learning_rate=0.2, num_leaves=15))


def stock_lightgbm():
    return pipeline(LGBMClassifier())


def pipeline(model):
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    words = make_column_selector(dtype_exclude="number")
    encode = make_column_transformer((encoder, words), remainder="passthrough")
    return make_pipeline(encode, model)


MODELS = {"xgboost": "xgboost", "mlp": {"name": "mlp", "epochs": 15}, "lightgbm": lightgbm()}


def nsl_kdd(folder):
    """Return normal connections against any attack, without the column that gives it away."""
    frame = pd.read_csv(next(folder.rglob("nsl-kdd.csv.gz")), header=None).drop(columns=42)
    frame[41] = frame[41].where(frame[41] == "normal", "attack")
    return frame.rename(columns=str)


def dataset(folder, name, target, sample):
    file, reading, targets, _ = TABLES[name]
    source = nsl_kdd(folder) if name == "nsl-kdd" else next(folder.rglob(file))
    return {"source": source, **reading, "target": targets[target], "sample": sample}


def features(name):
    return TABLES[name][3].split()
