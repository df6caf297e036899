"""The words for results, in English and Chinese."""

from collections.abc import Sequence
from math import copysign

from settlewatch.domain.assessment import ROUNDING, TRIGGER_RANK, Finding, InstrumentFault, Language
from settlewatch.domain.outlook import Derived

type Phrases = dict[str, tuple[str, str]]

_CRITERIA: Phrases = {
    "total_tilt": ("total tilt", "整体倾斜"),
    "tilt_with_cracks": ("total tilt with severe cracks", "整体倾斜并伴有严重裂缝"),
    "tilt_change": ("tilt change", "倾斜变化量"),
    "tilt_rate": ("tilt rate on successive days", "连续多日倾斜速率"),
    "tilt_growth": ("tilt growth in two successive months", "连续两月倾斜增量"),
    "settlement": ("settlement", "累计沉降"),
    "uniform_settlement": ("uniform settlement", "均匀沉降"),
    "slope": ("slope between neighbours", "相邻测点局部倾斜"),
    "sagging": ("angular distortion (sagging)", "角变形（下凹）"),
    "hogging": ("angular distortion (hogging)", "角变形（上凸）"),
    "daily_rate": ("daily settlement rate", "日沉降速率"),
    "sustained_rate": ("settlement rate on successive days", "连续多日沉降速率"),
    "slow_rate": ("long-term settlement rate", "长期沉降速率"),
    "monthly_rate": ("settlement in each of two successive months", "连续两月的月沉降量"),
    "sliding": ("sliding at the foundation", "地基水平滑移"),
    "cracks": ("cracks", "裂缝"),
    "appraisal": ("formal appraisal on record", "已有正式鉴定结论"),
}
_REASONS: Phrases = {
    "no-readings": ("no usable readings", "没有可用读数"),
    "short-history": ("the record is too short", "记录时长不足"),
    "no-inspection": ("no inspection or survey is logged", "尚无巡视或测量记录"),
    "no-initial-tilt": ("the surveyed initial tilt is not given", "未填写实测初始倾斜"),
    "no-tilt-sensor": ("there is no tilt sensor", "没有倾角传感器"),
    "no-settlement-points": ("there are no settlement points", "没有沉降测点"),
    "no-coordinates": ("too few points have coordinates", "有坐标的测点不足"),
    "no-walls": ("no straight wall has three points", "没有布设三个测点的直墙"),
    "no-reference": ("there is no reference gauge", "没有基准点"),
}
_GRADES: Phrases = {
    "None": ("no grade yet", "尚无等级"),
    "1": ("safe", "安全"),
    "2": ("basically safe", "基本安全"),
    "3": ("dangerous", "危险"),
    "4": ("highly dangerous", "高度危险"),
}
_TRIGGERS: Phrases = {
    "green": ("green", "绿色"),
    "amber": ("amber", "黄色"),
    "red": ("red", "红色"),
    "unknown": ("unknown", "未知"),
}
_DATA: Phrases = {
    "good": ("good", "正常"),
    "degraded": ("degraded", "部分异常"),
    "unknown": ("unknown", "未知"),
}
_QUANTITIES: Phrases = {
    "settlement_mm": ("settlement", "沉降"),
    "raw_settlement_mm": ("settlement before thermal correction", "温度修正前的沉降"),
    "rate_mm_per_day": ("daily rate", "日变化速率"),
    "tilt_x_mm_per_m": ("tilt change along x", "x 向倾斜变化"),
    "tilt_y_mm_per_m": ("tilt change along y", "y 向倾斜变化"),
    "tilt_mm_per_m": ("tilt change", "倾斜变化量"),
    "width_mm": ("crack width", "裂缝宽度"),
    "width_change_mm": ("crack opening", "裂缝宽度变化"),
    "temperature_c": ("temperature", "温度"),
    "beyond_thermal_fit_c": ("temperature beyond the fitted range", "超出拟合范围的温度"),
    "total_tilt_mm_per_m": ("total tilt", "整体倾斜"),
    "total_tilt_x_mm_per_m": ("total tilt along x", "x 向整体倾斜"),
    "total_tilt_y_mm_per_m": ("total tilt along y", "y 向整体倾斜"),
    "total_tilt_direction_deg": ("direction of lean", "倾斜方向"),
    "top_displacement_mm": ("displacement at the top", "顶部水平位移"),
    "plane_tilt_x_mm_per_m": ("settlement plane along x", "沉降平面 x 向倾斜"),
    "plane_tilt_y_mm_per_m": ("settlement plane along y", "沉降平面 y 向倾斜"),
    "plane_residual_mm": ("largest departure from the plane", "沉降平面最大残差"),
    "deflection_ratio_mm_per_m": ("deflection ratio", "相对挠度"),
}
_UNITS: Phrases = {
    "mm/day": ("mm/day", "mm/天"),
    "mm/month": ("mm/month", "mm/月"),
    "mm/m/day": ("mm/m a day", "mm/m/天"),
    "mm/m/month": ("mm/m a month", "mm/m/月"),
}
_SOURCES: Phrases = {
    "site file": ("site file", "站点文件"),
    "Settlewatch": ("Settlewatch's own choice", "Settlewatch 自定"),
}
_FAULTS: Phrases = {
    "silent": (
        "{points} is silent. Check its power, cable and address.",
        "{points} 无数据。请检查其供电、线缆和地址。",
    ),
    "reference-silent": (
        "The reference {points} is silent, so only differences between gauges are known. "
        "Check its power, cable and address.",
        "基准点 {points} 无数据，目前只能得到测点间的差异沉降。请检查其供电、线缆和地址。",
    ),
    "link-silent": (
        "{points} fell silent together. Check the gateway, its power, the bus and the link.",
        "{points} 同时中断。请检查网关、供电、总线和通信链路。",
    ),
    "frozen": (
        "The reading of {points} is stuck and is not used. Check the sensor, valves and tubes.",
        "{points} 的读数停滞不变，已不予采用。请检查传感器、阀门和管路。",
    ),
    "out-of-range": (
        "{points} gives impossible readings, which are not used. Inspect the sensor and the "
        "building at that point.",
        "{points} 的读数超出合理范围，已不予采用。请检查传感器及该处建筑状况。",
    ),
    "spikes": (
        "{points} keeps jumping and coming back. Check the mounting, cable and tube for "
        "vibration, damp or air.",
        "{points} 的读数反复突跳。请检查安装、线缆和管路有无振动、受潮或气泡。",
    ),
    "refill": (
        "The liquid rose {rise_mm} mm at all gauges, as in a refill. This cancels out. "
        "Log the refill, or find the cause.",
        "所有测点液位同时上升 {rise_mm} mm，疑为补液，其影响已抵消。请登记补液或查明原因。",
    ),
    "leak": (
        "The liquid is falling {fall_mm_per_day} mm a day at all gauges. Find the leak and refill.",
        "所有测点液位每天下降 {fall_mm_per_day} mm。请查找漏点并补液。",
    ),
    "low-liquid": (
        "The liquid is {loss_mm} mm below its baseline. Refill the reservoir.",
        "液位已比初始值低 {loss_mm} mm。请向储液罐补液。",
    ),
    "near-freezing": (
        "It is {temperature_c} °C, and the liquid may freeze at {freezes_c} °C. "
        "Lag the tubes or use stronger antifreeze.",
        "当前温度 {temperature_c} °C，液体可能在 {freezes_c} °C 冻结。请保温或提高防冻液浓度。",
    ),
    "reference-moved": (
        "The gauges appear to have risen {heave_mm} mm together: either the reference {points} "
        "sank or the building heaved. Survey the reference and log the result.",
        "各测点同时显示上抬 {heave_mm} mm：基准点 {points} 下沉或建筑整体隆起。"
        "请复测基准点并登记结果。",
    ),
    "references-disagree": (
        "The second reference {points} differs from the working one by {difference_mm} mm. "
        "Survey both and log the result.",
        "校核基准点 {points} 与工作基准点相差 {difference_mm} mm。请复测两点并登记结果。",
    ),
    "survey-disagrees": (
        "{points} differs from its survey by {difference_mm} mm. Check it and the reference.",
        "{points} 与人工测量结果相差 {difference_mm} mm。请检查该测点和基准点。",
    ),
    "tilt-disagrees": (
        "{points} shows a tilt change of {sensor_mm_per_m} mm/m, which does not match the "
        "settlement plane's {plane_mm_per_m} mm/m. Look for a bulging wall, a loose bracket or "
        "a faulty gauge.",
        "{points} 的倾斜变化为 {sensor_mm_per_m} mm/m，与沉降平面的 {plane_mm_per_m} mm/m 不符。"
        "请检查墙体是否外鼓、支架是否松动或测点是否故障。",
    ),
}
_FAULT_NAMES: Phrases = {
    "silent": ("silent sensor", "传感器无数据"),
    "reference-silent": ("silent reference", "基准点无数据"),
    "link-silent": ("dead link", "通信中断"),
    "frozen": ("stuck reading", "读数停滞"),
    "out-of-range": ("impossible readings", "读数超限"),
    "spikes": ("repeated spikes", "读数反复突跳"),
    "refill": ("unlogged refill", "未登记的补液"),
    "leak": ("leak", "漏液"),
    "low-liquid": ("low liquid", "液位过低"),
    "near-freezing": ("near freezing", "接近冰点"),
    "reference-moved": ("moving reference", "基准点位移"),
    "references-disagree": ("references disagree", "基准点互差超限"),
    "survey-disagrees": ("survey disagrees", "与人工测量不符"),
    "tilt-disagrees": ("tilt disagrees", "倾斜与沉降不符"),
}
_WORDS: Phrases = {
    "screening": ("Screening result, not an appraisal.", "本结果为筛查结果，不是鉴定结论。"),
    "at": ("{name} at {points}", "{points} {name}"),
    "value": ("{what}: {value} {unit}", "{what}：{value} {unit}"),
    "limit": (", limit {limit} {unit} ({source})", "，限值 {limit} {unit}（{source}）"),
    "recalled": ("; check against the printed standard", "；须与标准原文核对"),
    "trigger": (", {trigger} at {limit} {unit}", "，{trigger}预警值 {limit} {unit}"),
    "latched": ("; stands until signed off", "；签认前保持"),
    "held": ("; stands until well below it", "；明显回落前保持"),
    "limit_on": ("{limit} ({what})", "{limit}（{what}）"),
    "appraised": ("{what}: grade {grade}", "{what}：{grade} 级"),
    "after_jump": (
        " The last reading was a jump that could not be confirmed: look at the building too.",
        "最后一次读数出现突变且未能复测确认，请同时查看建筑状况。",
    ),
    "comma": (", ", "、"),
}


class _Figures(dict[str, str]):
    def __missing__(self, key: str) -> str:
        return "?"


def _say(phrases: Phrases, key: str, language: Language) -> str:
    return phrases[key][language == "zh"] if key in phrases else key


def _number(value: float) -> str:
    decimals = 1 if abs(value) >= 100 else 2 if abs(value) >= 0.2 else 3
    return f"{round(value, decimals) + 0.0:.{decimals}f}".rstrip("0").rstrip(".")


def describe_finding(finding: Finding, language: Language) -> str:
    """The criterion, points, value, limit and source, with no full stop."""
    if finding.criterion == "appraisal":
        what = criterion_name(finding.criterion, language)
        return _say(_WORDS, "appraised", language).format(what=what, grade=finding.grade)
    unit = _say(_UNITS, finding.unit, language)
    text = _say(_WORDS, "value", language).format(
        what=place_name(finding.criterion, finding.points, language),
        value=_number(_as_judged(finding)),
        unit=unit,
    )
    if finding.limit is not None:
        source = _say(_SOURCES, finding.source, language)
        source += _say(_WORDS, "recalled", language) if finding.recalled else ""
        limit = _number(finding.limit)
        text += _say(_WORDS, "limit", language).format(limit=limit, unit=unit, source=source)
    if finding.trigger_limit is not None:
        text += _say(_WORDS, "trigger", language).format(
            trigger=trigger_name(finding.trigger, language),
            limit=_number(finding.trigger_limit),
            unit=unit,
        )
    if finding.latched:
        return text + _say(_WORDS, "latched", language)
    return text + (_say(_WORDS, "held", language) if is_held(finding) else "")


def is_held(finding: Finding) -> bool:
    """Whether it is back within its limit, and only the dead band keeps its level."""
    raised = finding.grade > 1 or TRIGGER_RANK[finding.trigger] > 0
    return raised and abs(_as_judged(finding)) < (finding.limit or 0)


def _as_judged(finding: Finding) -> float:
    """A value within rounding of a limit counts as that limit, so it is shown as that."""
    for limit in finding.limit, finding.trigger_limit:
        if limit and limit * (1 - ROUNDING) < abs(finding.value) < limit:
            return copysign(limit, finding.value)
    return finding.value


def place_name(criterion: str, points: Sequence[str], language: Language) -> str:
    name, listed = criterion_name(criterion, language), _say(_WORDS, "comma", language).join(points)
    return _say(_WORDS, "at", language).format(name=name, points=listed) if points else name


def amount(value: float, unit: str, language: Language) -> str:
    return f"{_number(value)} {_say(_UNITS, unit, language)}"


def describe_limit(criterion: str, value: float, derived: Derived, language: Language) -> str:
    return _say(_WORDS, "limit_on", language).format(
        limit=amount(value, derived.unit, language),
        what=place_name(criterion, derived.points, language),
    )


def describe_fault(fault: InstrumentFault, language: Language) -> str:
    """What is wrong and what to do, in whole sentences."""
    points = _say(_WORDS, "comma", language).join(fault.points)
    if fault.cause not in _FAULTS:
        return f"{points}: {fault.cause}"
    figures = _Figures({key: _number(round(value, 1)) for key, value in fault.values.items()})
    figures["points"] = points
    text = _say(_FAULTS, fault.cause, language).format_map(figures)
    return text + (_say(_WORDS, "after_jump", language) if "after_jump" in fault.values else "")


def fault_name(cause: str, language: Language) -> str:
    return _say(_FAULT_NAMES, cause, language)


def screening_notice(language: Language) -> str:
    return _say(_WORDS, "screening", language)


def criterion_name(criterion: str, language: Language) -> str:
    return _say(_CRITERIA, criterion, language)


def reason_text(reason: str, language: Language) -> str:
    return _say(_REASONS, reason, language)


def grade_name(grade: int | None, language: Language) -> str:
    return _say(_GRADES, str(grade), language)


def trigger_name(trigger: str, language: Language) -> str:
    return _say(_TRIGGERS, trigger, language)


def data_name(data: str, language: Language) -> str:
    return _say(_DATA, data, language)


def quantity_name(quantity: str, language: Language) -> str:
    return _say(_QUANTITIES, quantity, language)
