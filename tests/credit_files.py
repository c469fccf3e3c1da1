"""Invented applicants, under the column names of five public credit sets, and lookalikes."""

import numpy as np
import pandas as pd


class _People:
    """Each column leans on one hidden risk. `bad` then draws an outcome from some of them."""

    def __init__(self, count):
        self.random, self.count = np.random.default_rng(0), count
        self.risk = self.random.normal(size=count)

    def normal(self, lean=0.0):
        return lean * self.risk + self.random.normal(size=self.count) * (1 - lean**2) ** 0.5

    def number(self, mean, spread, lean=0.0, low=0, high=np.inf, places=0):
        return (mean + spread * self.normal(lean)).clip(low, high).round(places)

    def money(self, median, lean=0.0, unit=1):
        return (median * np.exp(0.55 * self.normal(lean)) / unit).round().clip(min=1) * unit

    def tally(self, mean, lean=0.0):
        return self.random.poisson(mean * np.exp(0.7 * self.normal(lean) - 0.25))

    def level(self, levels, lean=0.0):
        return np.array(levels)[pd.qcut(self.normal(lean), len(levels), labels=False)]

    def some(self, values, share, instead=np.nan):
        return np.where(self.random.random(self.count) < share, instead, values)

    def bad(self, table, odds, **weights):
        ranks = (table[list(weights)].rank(pct=True) - 0.5).fillna(0)
        return (odds + ranks @ pd.Series(weights) + self.random.logistic(size=self.count) > 0) * 1


def heloc(count):
    p = _People(count)
    late, asked, revolving = p.tally(0.6, 0.5), p.tally(1.5, 0.4), p.tally(4, 0.3)
    table = pd.DataFrame(
        {
            "ExternalRiskEstimate": p.number(72, 9, -0.7, 33, 94),
            "MSinceOldestTradeOpen": p.some(p.number(200, 90, -0.3, 2), 0.02, -8),
            "MSinceMostRecentTradeOpen": p.tally(9),
            "AverageMInFile": p.number(78, 30, -0.4, 4),
            "NumSatisfactoryTrades": p.tally(21, -0.2),
            "NumTrades60Ever2DerogPubRec": late,
            "NumTrades90Ever2DerogPubRec": p.random.binomial(late, 0.6),
            "PercentTradesNeverDelq": p.number(93, 10, -0.5, 0, 100),
            "MSinceMostRecentDelq": p.some(p.number(22, 18, -0.3, 0, 83), 0.45, -7),
            "MaxDelq2PublicRecLast12M": p.number(6, 1.5, -0.5, 0, 7),
            "MaxDelqEver": p.number(6, 2, -0.5, 2, 8),
            "NumTotalTrades": p.tally(23),
            "NumTradesOpeninLast12M": p.tally(2, 0.1),
            "PercentInstallTrades": p.number(34, 17, 0.1, 0, 100),
            "MSinceMostRecentInqexcl7days": p.some(p.number(2, 5, -0.3, 0, 24), 0.2, -7),
            "NumInqLast6M": asked,
            "NumInqLast6Mexcl7days": p.random.binomial(asked, 0.93),
            "NetFractionRevolvingBurden": p.some(p.number(35, 28, 0.6), 0.02, -8),
            "NetFractionInstallBurden": p.some(p.number(68, 24, 0.1), 0.3, -8),
            "NumRevolvingTradesWBalance": revolving,
            "NumInstallTradesWBalance": p.tally(2.5),
            "NumBank2NatlTradesWHighUtilization": p.random.binomial(revolving, 0.3),
            "PercentTradesWBalance": p.number(66, 22, 0.4, 0, 100),
        }
    )
    weights = {"ExternalRiskEstimate": -2, "NetFractionRevolvingBurden": 2, "NumInqLast6M": 1.2}
    bad = p.bad(table, -0.8, AverageMInFile=-1.5, NumTrades60Ever2DerogPubRec=1, **weights)
    return table.assign(RiskPerformance=np.where(bad, "Bad", "Good")), "RiskPerformance", "Good"


def lending_club(count):
    p = _People(count)
    amount, fico = p.money(12_000, unit=25), 5 * p.number(139, 6, -0.6, 132, 169)
    accounts = p.tally(24) + 2
    table = pd.DataFrame(
        {
            "id": 68_400_000 + p.random.permutation(count) * 7,
            "loan_amnt": amount,
            "funded_amnt": amount,
            "term": p.level([" 36 months", " 60 months"], 0.2),
            "int_rate": p.number(13, 4, 0.6, 5.3, 29, 2),
            "installment": (amount / p.number(31, 2, places=2)).round(2),
            "grade": p.level(list("ABCDE"), 0.6),
            "emp_length": p.level(["10+ years", "5 years", "2 years", "< 1 year"], 0.1),
            "home_ownership": p.level(["MORTGAGE", "OWN", "RENT"], 0.2),
            "annual_inc": p.money(65_000, -0.2, 500),
            "verification_status": p.level(["Not Verified", "Source Verified", "Verified"]),
            "issue_d": p.level(["Oct-2015", "Nov-2015", "Dec-2015"]),
            "purpose": p.level(["credit_card", "debt_consolidation", "small_business"], 0.1),
            "addr_state": p.level(["CA", "NY", "TX", "FL"]),
            "dti": p.number(18, 8, 0.3, places=2),
            "delinq_2yrs": p.tally(0.3, 0.3),
            "fico_range_low": fico,
            "fico_range_high": fico + 4,
            "inq_last_6mths": p.tally(0.7, 0.3),
            "mths_since_last_delinq": p.some(p.number(34, 20, -0.2), 0.5),
            "open_acc": p.random.binomial(accounts, 0.5),
            "pub_rec": p.tally(0.2, 0.2),
            "revol_bal": p.money(11_000),
            "revol_util": p.number(52, 24, 0.4, places=1),
            "total_acc": accounts,
            "acc_now_delinq": p.tally(0.03, 0.3),
        }
    )
    weights = {"fico_range_low": -1.8, "dti": 1.2, "inq_last_6mths": 0.8, "annual_inc": -0.8}
    bad = p.bad(table, -1.8, revol_util=0.8, loan_amnt=0.7, **weights)
    table["total_pymnt"] = (amount * np.where(bad, p.random.random(count), 1.15)).round(2)
    status = np.where(bad, "Charged Off", "Fully Paid")
    return table.assign(loan_status=status), "loan_status", "Fully Paid"


def home_credit(count):
    p = _People(count)
    credit = p.money(500_000, unit=4_500)
    table = pd.DataFrame(
        {
            "SK_ID_CURR": 100_002 + np.arange(count),
            "NAME_CONTRACT_TYPE": p.level(["Revolving loans", "Cash loans"]),
            "CODE_GENDER": p.level(["F", "M"], 0.2),
            "FLAG_OWN_CAR": p.level(["Y", "N"], 0.1),
            "CNT_CHILDREN": p.tally(0.4),
            "AMT_INCOME_TOTAL": p.money(150_000, -0.1, 4_500),
            "AMT_CREDIT": credit,
            "AMT_ANNUITY": (credit / p.number(20, 3, places=1)).round(1),
            "AMT_GOODS_PRICE": (credit * p.number(0.9, 0.05, places=2)).round(-3),
            "NAME_TYPE_SUITE": p.level(["Unaccompanied", "Family"]),
            "NAME_INCOME_TYPE": p.level(["Pensioner", "State servant", "Working"], 0.2),
            "NAME_EDUCATION_TYPE": p.level(["Higher education", "Secondary"], 0.2),
            "NAME_FAMILY_STATUS": p.level(["Married", "Single / not married"]),
            "REGION_POPULATION_RELATIVE": p.number(0.02, 0.01, places=5),
            "DAYS_BIRTH": -p.number(16_000, 4_000, -0.2, 7_500),
            "DAYS_EMPLOYED": p.some(-p.money(1_600, -0.3), 0.18, 365_243),
            "DAYS_ID_PUBLISH": -p.number(3_000, 1_400, -0.1),
            "OWN_CAR_AGE": p.some(p.tally(10), 0.66),
            "WEEKDAY_APPR_PROCESS_START": p.level(["MONDAY", "FRIDAY"]),
            "EXT_SOURCE_1": p.some(p.number(0.5, 0.2, -0.5, 0, 1, 6), 0.56),
            "EXT_SOURCE_2": p.number(0.52, 0.19, -0.5, 0, 1, 6),
            "EXT_SOURCE_3": p.some(p.number(0.51, 0.19, -0.5, 0, 1, 6), 0.2),
            "APARTMENTS_AVG": p.some(p.number(0.12, 0.1, places=4), 0.5),
            "DEF_30_CNT_SOCIAL_CIRCLE": p.tally(0.15, 0.1),
            "DAYS_LAST_PHONE_CHANGE": -p.number(960, 800, -0.1),
            "AMT_REQ_CREDIT_BUREAU_QRT": p.some(p.tally(0.3), 0.13),
            "AMT_REQ_CREDIT_BUREAU_YEAR": p.some(p.tally(1.9, 0.1), 0.13),
        }
    )
    weights = {"EXT_SOURCE_2": -1.8, "EXT_SOURCE_3": -1.8, "AMT_REQ_CREDIT_BUREAU_YEAR": 0.6}
    bad = p.bad(table, -2.5, AMT_CREDIT=0.8, DAYS_EMPLOYED=0.7, DAYS_BIRTH=0.5, **weights)
    return table.assign(TARGET=bad), "TARGET", 0


def hmeq(count):
    p = _People(count)
    value = p.money(90_000, -0.1)
    table = pd.DataFrame(
        {
            "LOAN": p.money(16_000, -0.25, 100),
            "MORTDUE": p.some((value * p.number(0.7, 0.15, places=3)).round(), 0.09),
            "VALUE": p.some(value, 0.02),
            "REASON": p.level(["DebtCon", "HomeImp"]),
            "JOB": p.level(["Office", "ProfExe", "Mgr", "Other", "Sales"], 0.1),
            "YOJ": p.some(p.number(9, 7, -0.2), 0.09),
            "DEROG": p.some(p.tally(0.25, 0.5), 0.12),
            "DELINQ": p.some(p.tally(0.45, 0.5), 0.1),
            "CLAGE": p.some(p.number(180, 85, -0.3, places=4), 0.05),
            "NINQ": p.some(p.tally(1.2, 0.3), 0.09),
            "CLNO": p.some(p.tally(21), 0.04),
            "DEBTINC": p.some(p.number(34, 8, 0.3, places=6), 0.2),
        }
    )
    bad = p.bad(table, -1.8, DELINQ=2.5, DEROG=2, DEBTINC=2.5, CLAGE=-1.8, NINQ=1)
    return table.assign(BAD=bad), "BAD", 0


def credit_risk(count):
    p = _People(count)
    income, amount = p.money(55_000, -0.3, 100), p.money(8_000, 0.1, 25)
    table = pd.DataFrame(
        {
            "person_age": p.number(28, 6, low=20),
            "person_income": income,
            "person_home_ownership": p.level(["OWN", "MORTGAGE", "RENT"], 0.3),
            "person_emp_length": p.some(p.tally(5, -0.2), 0.03),
            "loan_intent": p.level(["VENTURE", "EDUCATION", "PERSONAL", "MEDICAL"], 0.1),
            "loan_grade": p.level(list("ABCD"), 0.6),
            "loan_amnt": amount,
            "loan_int_rate": p.some(p.number(11, 3, 0.6, 5.4, places=2), 0.1),
            "loan_percent_income": (amount / income).round(2),
            "cb_person_default_on_file": np.where(p.normal(0.5) > 0.9, "Y", "N"),
            "cb_person_cred_hist_length": p.tally(4) + 2,
        }
    )
    weights = {"person_income": -1, "cb_person_default_on_file": 2, "person_emp_length": -0.6}
    bad = p.bad(table, -1.7, loan_percent_income=3, **weights)
    return table.assign(loan_status=bad), "loan_status", 0


def lookalikes(count):
    """A lender's own extract. Most names only look like something that a person can do."""
    p = _People(count)
    table = pd.DataFrame(
        {
            "requested_amount": p.money(9_000, 0.1, 100),
            "loan_tenure": p.number(36, 12, 0.1, 6, 84),
            "savings_balance": p.money(2_500, -0.3),
            "current_balance": p.money(1_200),  # of a current account
            "credit_limit": p.money(6_000, -0.3, 500),
            "card_utilisation_pct": p.number(45, 25, 0.5),
            "max_util_last_24m": p.number(70, 20, 0.5),
            "utilization_12m_ago": p.number(45, 25, 0.3),
            "util_bill_monthly": p.money(90, 0.1),
            "avg_bal_peer_group": p.money(3_000, 0.2),
            "peer_group_dti": p.number(30, 6, 0.3, places=1),
            "dti_policy_cap": p.number(43, 3, -0.05),
            "balance_transfer_offer_code": p.level([101, 205, 310]),
            "hard_inquiries_6m": p.tally(1.2, 0.3),
            "inquiries_ever": p.tally(9, 0.3),
            "inquiry_channel": p.level([1, 2, 3, 4], 0.1),
            "support_enquiries": p.tally(2, 0.2),
            "months_since_last_inquiry": p.number(8, 6, -0.3),
            "months_since_last_late_payment": p.some(p.number(20, 14, -0.4), 0.5),
            "max_amount_past_due_24m": p.money(300, 0.4) * (p.normal(0.4) > 0.5),
            "amount_paid": p.money(400, -0.2),
            "liquid_assets": p.money(5_000, 0.5),  # the wrong way round
            "has_checking_account": (p.normal(0.6) > 0) * 1,  # likewise
            "is_homeowner": (p.normal(-0.4) > 0) * 1,
            "AT33S": p.money(20_000, 0.3),
        }
    )
    weights = {"max_util_last_24m": 1.5, "peer_group_dti": 1, "months_since_last_inquiry": -1}
    weights |= {"card_utilisation_pct": 2, "savings_balance": -1.5, "hard_inquiries_6m": 1}
    weights |= {"inquiries_ever": 1, "support_enquiries": 0.7, "max_amount_past_due_24m": 1.5}
    weights |= {"liquid_assets": 1, "has_checking_account": 1.5, "is_homeowner": -1}
    bad = p.bad(table, -1.8, months_since_last_late_payment=-1.5, requested_amount=0.7, **weights)
    return table.assign(bad=bad), "bad", 0


FILES = {x.__name__: x for x in (heloc, lending_club, home_credit, hmeq, credit_risk, lookalikes)}
