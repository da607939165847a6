"""The view of a Box-Cox profile."""

from lmpick.diagnostics.box_cox import PowerProfile
from lmpick.show.document import Element, number, paragraph
from lmpick.show.views.base import view

# The simplest first.
PLAIN_POWERS = {
    1.0: "{} as it is",
    0.0: "log({})",
    0.5: "sqrt({})",
    -1.0: "I(1/{})",
    2.0: "I({}^2)",
    -0.5: "I(1/sqrt({}))",
    -2.0: "I(1/{}^2)",
}


def power_in_words(profile: PowerProfile) -> str:
    low, high = (number(limit, 3) for limit in (profile.conf_low, profile.conf_high))
    return f"{number(profile.power, 3)}, {100 * profile.level:g}% interval {low} to {high}"


def power_cautions(profile: PowerProfile) -> list[str]:
    cautions = {
        f"The interval takes the rows as independent, and ignores the {profile.errors} errors.": (
            profile.errors
        ),
        "A search chose these terms for the response as it is, which favours a power of 1.": (
            profile.searched
        ),
    }
    return [text for text, applies in cautions.items() if applies]


@view.register
def _(profile: PowerProfile) -> list[Element]:
    allowed = (
        text.format(profile.response)
        for power, text in PLAIN_POWERS.items()
        if not (power < profile.conf_low or power > profile.conf_high)
    )
    nearest = PLAIN_POWERS[min(PLAIN_POWERS, key=lambda power: abs(power - profile.power))]
    advice = f"No usual power lies in it; the nearest is {nearest.format(profile.response)}."
    if simplest := next(allowed, None):
        advice = f"The simplest response that it allows is {simplest}."
    heading = f"Box-Cox power of {profile.response}: {power_in_words(profile)}."
    return [paragraph(heading, advice, *power_cautions(profile))]
