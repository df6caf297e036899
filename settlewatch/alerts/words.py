"""The wording of alarms and messages, in English and Chinese."""

from collections.abc import Iterable

from settlewatch.domain.assessment import Language

LANGUAGES: tuple[Language, ...] = ("en", "zh")

_WORDS = {
    # Events.
    "about": ("{name}: {text}", "{name}：{text}"),
    "level": (
        "Screening grade {grade}, works trigger {trigger}",
        "筛查等级 {grade} 级，施工预警：{trigger}",
    ),
    "grade": ("grade {grade}", "{grade} 级"),
    "moved": ("Points that moved: {points}", "发生变形的测点：{points}"),
    "step": ("A further sudden step at {points}", "{points} 再次突变"),
    "returned": (
        "The readings have stayed at grade 1 and green",
        "读数已持续恢复至 1 级、绿色",
    ),
    "signed-off": (
        "Signed off by {author}, with the readings at grade 1 and green",
        "已由 {author} 签认，当前读数为 1 级、绿色",
    ),
    "expected": (
        "The {quantity} of {point}, now {value}, may reach the limit of {limit} ({level}) {when}",
        "{point} 的{quantity}现为 {value}，预计{when}达到限值 {limit}（{level}）",
    ),
    "expected-derived": (
        "The {quantity} of {point} is now {value}, and the {what} may reach the limit of {limit} "
        "({level}) {when}",
        "{point} 的{quantity}现为 {value}，{what}预计{when}达到限值 {limit}（{level}）",
    ),
    "later-stage": ("{level} in a later stage", "后续阶段的{level}"),
    "in-a-day": ("in about a day", "约 1 天后"),
    "in-days": ("in about {days} days", "约 {days} 天后"),
    "between": (" ({early} to {late} days)", "（{early} 至 {late} 天）"),
    "also": ("Also heading for a limit: {points}", "同样趋近限值的测点：{points}"),
    "only-forecast": ("This is a forecast, and changes no grade", "此为预测，不改变当前等级"),
    "came-true": (
        "The forecast level has been reached; the structural alarm stands",
        "已达到所预测的等级，结构报警仍然有效",
    ),
    "not-expected": (
        "No further limit is now expected to be reached within 30 days",
        "预计 30 天内不会达到新的限值",
    ),
    "at": (" at {points}", "{points} "),
    "instrument-over": (
        "The instrument fault{where} is over ({cause})",
        "{where}仪器故障已消除（{cause}）",
    ),
    "system": ("System fault at {senders} ({cause})", "{senders} 出现系统故障（{cause}）"),
    "system-over": ("The system fault is over ({cause})", "系统故障已消除（{cause}）"),
    # Titles.
    "advice": ("Advice", "提示"),
    "warning": ("Warning", "预警"),
    "alarm": ("ALARM", "报警"),
    "emergency": ("EMERGENCY", "紧急报警"),
    "structural": ("movement", "结构变形"),
    "forecast": ("forecast", "趋势预测"),
    "instrument": ("instrument fault", "仪器故障"),
    "system-kind": ("system fault", "系统故障"),
    "title": ("{state}: {name}, {kind}", "{state}：{name}，{kind}"),
    "raised": ("{severity}", "{severity}"),
    "worsened": ("{severity}, worse", "{severity}（加重）"),
    "cleared": ("Cleared", "已解除"),
    "over": ("{severity}, now over", "{severity}（已恢复）"),
    "reminder": ("{severity}, reminder", "{severity}（再次提醒）"),
    "escalated": ("{severity}, unanswered", "{severity}（无人确认，升级通知）"),
    "acknowledged": ("Acknowledged", "已确认"),
    "shelved": ("Shelved", "已搁置"),
    "unshelved": ("{severity}, shelving ended", "{severity}（搁置结束）"),
    # Bodies.
    "time": ("Time: {time}", "时间：{time}"),
    "earlier": ("Earlier, at {time}: {text}", "此前（{time}）：{text}"),
    "reminder-note": ("Nobody has acknowledged this alarm", "此报警尚无人确认"),
    "escalated-note": (
        "You are told because nobody has acknowledged this alarm",
        "此报警尚无人确认，现升级通知您",
    ),
    "acknowledged-note": ("Acknowledged by {author}", "已由 {author} 确认"),
    "shelved-note": ("Shelved by {author} until {until}", "已由 {author} 搁置至 {until}"),
    "unshelved-note": (
        "The shelving has ended, and this alarm is still open",
        "搁置已结束，此报警仍未解除",
    ),
    "inspect": (
        "Have an engineer inspect the building now. The alarm stays until it is signed off",
        "请立即安排工程师现场检查。此报警须签认后方可解除",
    ),
    "link": ("Alarm {alarm}: {link}", "报警编号 {alarm}：{link}"),
    "digest": ("{first} (and {count} more)", "{first}（另有 {count} 条）"),
    "file": ("The file is on the server: {path}", "文件保存在服务器上：{path}"),
    "test-title": ("Test: {name}", "测试：{name}"),
    "test": (
        "This is a test of the channel {channel}. It is not an alarm",
        "这是通知渠道 {channel} 的测试消息，不是报警",
    ),
    # The daily message.
    "alive-title": ("Alive: {name}", "运行日报：{name}"),
    "alive-stale-title": ("Running, but data is missing: {name}", "运行中，但缺少数据：{name}"),
    "alive": ("Settlewatch is running at {time}", "Settlewatch 正在运行（{time}）"),
    "fresh": (
        "Buildings with current data: {fresh} of {count}",
        "数据有效的建筑：{fresh} 栋，共 {count} 栋",
    ),
    "stale": (
        "{name}: state UNKNOWN, no usable reading since {time}",
        "{name}：状态未知，自 {time} 起无有效读数",
    ),
    "never": ("{name}: state UNKNOWN, no usable reading yet", "{name}：状态未知，尚无有效读数"),
    "state": (
        "{name}: grade {grade}, trigger {trigger}, data {data}",
        "{name}：{grade} 级，施工预警：{trigger}，数据：{data}",
    ),
    "more": ("And {count} more", "另有 {count} 栋"),
    "open": (
        "Open alarms: {count}, of which unacknowledged: {unanswered}, shelved: {shelved}",
        "未解除的报警：{count} 条，其中未确认 {unanswered} 条，已搁置 {shelved} 条",
    ),
    "none-open": ("No alarm is open", "没有未解除的报警"),
}

# System faults, by their cause up to any colon.
_CAUSES_ZH = {
    "broker-ingester": "入库服务连不上 MQTT 服务器",
    "broker-uplink": "网关连不上 MQTT 服务器",
    "bus": "总线故障",
    "clock": "时钟异常",
    "crashed": "程序异常退出",
    "disk-low": "磁盘空间不足",
    "forecasting": "预测失败",
    "grading": "评级失败",
    "inbox-corrupt": "接收缓存损坏",
    "inbox-full": "接收缓存已满",
    "inbox-unwritable": "接收缓存无法写入",
    "outbox-corrupt": "发送缓存损坏",
    "outbox-full": "发送缓存已满",
    "outbox-stale": "数据积压未入库",
    "outbox-unwritable": "发送缓存无法写入",
    "report": "报告生成失败",
    "training": "模型训练失败",
    "store": "数据库无法读写",
    "store-refuses": "数据库拒收读数",
    "store-unwritable": "数据库无法写入",
    "stalled": "程序停滞",
    "channel": "通知渠道故障",
    "heartbeat": "心跳发送失败",
}


def say(language: Language, key: str, /, **values: object) -> str:
    return _WORDS[key][LANGUAGES.index(language)].format(**values)


def listed(language: Language, items: Iterable[str]) -> str:
    return ("、" if language == "zh" else ", ").join(items)


def sentences(language: Language, parts: Iterable[str]) -> str:
    stop, space = ("。", "") if language == "zh" else (".", " ")
    return space.join(part if part[-1] in ".。!！?？" else part + stop for part in parts if part)


def cause_name(language: Language, cause: str) -> str:
    name, colon, subject = cause.partition(":")
    known = _CAUSES_ZH.get(name) if language == "zh" else None
    return f"{known or name.replace('-', ' ').replace('_', ' ')}{colon and ' '}{subject}"
