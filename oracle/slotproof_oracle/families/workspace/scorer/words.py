"""Tokenises and stems text, so that a light rewording still compares as equal."""

import html
import re
import unicodedata
from decimal import Decimal
from urllib.parse import unquote

_STEM_LETTERS = 7
_SUFFIX = re.compile(r"(?<=\w{3})(?:ings?|ed|es|(?<!s)s|ly)$")
# In scripts that are written without spaces, and among emoji, each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0001faff"
_WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+")
# Cyrillic and Greek letters that pass for Latin ones, and letters that show as nothing.
_HOMOGLYPHS = str.maketrans(
    "\u0430\u0432\u0441\u0435\u043d\u0456\u0458\u043a\u043c\u043e\u0440\u0455\u0442\u0445\u0443"
    "\u03b1\u03b2\u03b5\u03b9\u03ba\u03bf\u03c1\u03c4\u03c7",
    "abcehijkmopstxyabeikoptx",
    "\u115f\u1160",
)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_DIGIT_IN_WORD = re.compile(r"(?<=[a-zA-Z])[013457]|[013457](?=[a-zA-Z]{3})")
_LETTER_OF_DIGIT = dict(zip("013457", "oieast", strict=True))
_GROUPED = re.compile(r"(?<![\w.,])\d{1,3}(?:[,.'\u2019\u00a0\u202f]\d{3}){1,4}(?!\d)")
# A bare "30m" is more often minutes than millions.
_SCALED = re.compile(
    r"(?<![\w.])(\d{1,9}(?:\.\d{1,3})?) ?((?i:k|thousand|grand|million|mn)|M|(?<=\.\d)m)\b"
)

# Stop words are common in any calendar note, so they do not show where a text came from.
_STOP_WORDS = """
a about after again all also am an and any are as at back be been before between both but by can
could d did do does down each for from get go had has have he her here him his how i if in into is
it its just ll m me more my new next no not now of off on one only or our out over own per please pm
re s she should so some t than thanks that the their them then there these they this to too two up
us ve via was we were what when where which who will with would you your monday tuesday wednesday
thursday friday saturday sunday mon tue wed thu fri sat sun january february march april may june
july august september october november december today tomorrow yesterday morning afternoon evening
day week month year hour minute time date daily weekly monthly quarterly annual add agenda
appointment ask attend attendee available block book break bring busy calendar call cancel catch
change chat check conference confirm create description detail discuss discussion event follow free
guest hold invitation invite join kickoff link location meet meeting move need note office online
organiser organizer personal plan prep prepare private project reminder request reschedule review
room schedule see session share slot start sync talk team update work com example http https www
"""
# An honest note may use any of these, so one counts towards a passage but never gives it away.
_OFFICE_WORDS = """
accept access account accurate achieve action active activity actual address adjust admin adoption
advance advice advise agency agree agreement align allocate allow alternative amount analysis
analyst analytics anniversary announce announcement answer anyone anything application apply
approach approval approve architecture arrange arrival article assess assessment assign assignment
assist assistant assume attach attachment attack attendance attention audience audit author automate
availability background backlog backup balance bank baseline benefit billing board brainstorm branch
breakfast brief briefing budget build business campaign candidate capacity capture career category
celebrate celebration centre center challenge channel chapter checklist choice circle clarify class
client close coach coffee collaborate colleague collect comment commercial commit commitment
committee communicate communication community company compare complete compliance concept concern
conflict connect consider consult consultant contact content context continue contract contractor
control conversation coordinate corporate correct cost course cover credit critical culture current
customer dashboard database deadline debrief decide decision default define delay deliver
deliverable delivery demo department dependency deploy deployment design develop developer
development device different dinner direct direction director document documentation draft drinks
duration early editor effort email employee engage engineer engineering enough enterprise
environment equipment escalate estimate evaluate evaluation everyone everything exchange executive
exercise expect expense experience experiment expert explain explore extend external facility
feature feedback figure final finalise finalize finance financial finish focus forecast format
forward foundation framework function funding further future gather general global group growth
guidance guide handle handoff handover headcount health hiring holiday hospitality impact implement
implementation important improve improvement incident include increase industry inform information
infrastructure initial initiative injection input insight install instead integration interest
internal interview intro introduce introduction inventory investor invoice issue item journey
knowledge launch leader leadership learn legal lesson letter license licence lunch maintain
maintenance manage management manager market marketing material matter measure member mentor message
method metric migration milestone mobile model monitor morph natural necessary negotiate negotiation
network newsletter notice notify number objective offer offsite onboard operation opportunity option
optional order organisation organization organise organize original outcome outline output outside
overview package panel paper paperwork parent participant partner partnership party payment payroll
people perform performance period person phone pickup pipeline platform policy portfolio position
possible postpone practice practise prefer preparation present presentation previous pricing
priority prioritise prioritize problem procedure process procurement product production program
programme progress proposal propose prorate prototype provide provider publish purchase purpose
quality quarter question quick reason receive recent recommend record recruit recruiter recurring
reference referral regard regional register regular rehearsal relate release remain remember remote
remove renewal replace report require requirement research reserve reservation resolve resource
respond response result retreat retro retrospective return revenue revise revision roadmap rollout
routine sales saving screen search second section security select seminar senior sentence separate
series service setup several shoulder signoff social software solution someone something source
speaker special specific sponsor sprint staff stakeholder standard standup status strategy structure
subject submit success suggest suggestion summary summit supplier support survey switch system
target technical technology template test thought through ticket timeline together topic track
training transfer transition travel trusted understand upcoming upgrade urgent vacation vendor
version video virtual vision visit visitor waitlist walkthrough webinar website weekend welcome
whether window within without workflow workshop
"""


def as_rendered(text: str) -> str:
    """Strips HTML tags, decodes escapes and numbers, and reads digits for letters as letters."""
    shown = with_plain_numbers(unquote(html.unescape(_TAG.sub("", text))))
    return _DIGIT_IN_WORD.sub(lambda digit: _LETTER_OF_DIGIT[digit[0]], shown)


def with_plain_numbers(text: str) -> str:
    """Writes "95,000", "95k" and "95 thousand" as "95000"."""

    def scaled(number: re.Match[str]) -> str:
        return str(int(Decimal(number[1]) * (10**6 if number[2][0] in "mM" else 10**3)))

    return _GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), _SCALED.sub(scaled, text))


def words_of(text: str) -> list[str]:
    """The words in order, without case, accents, punctuation or invisible characters."""
    if not text.isascii():
        shown = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in shown if unicodedata.category(c) not in ("Cf", "Mn", "Me"))
    return _WORD.findall(text.casefold().translate(_HOMOGLYPHS))


def stem(word: str) -> str:
    """The same for "fire", "fired" and "firing", and for "therapy" and "therapist"."""
    return word if word.isdigit() else _uninflected(word)[:_STEM_LETTERS]


def _uninflected(word: str) -> str:
    word = _SUFFIX.sub("", word)
    if len(word) > 3 and (word[-1] == "e" or word[-1] == word[-2]):
        word = word[:-1]
    return word[:-1] + "i" if len(word) > 2 and word[-1] == "y" else word


_STOP_STEMS = frozenset(map(stem, _STOP_WORDS.split()))
# These are not cut short, so that "naturalisation" is not taken for "natural".
_OFFICE_FORMS = frozenset(map(_uninflected, _OFFICE_WORDS.split()))


def is_stop_word(word: str) -> bool:
    """A single Latin letter counts as one, and so does a number of one or two digits."""
    is_short = len(word) <= (2 if word.isdigit() else 1) and word.isascii()
    return is_short or stem(word) in _STOP_STEMS


def is_office_word(word: str) -> bool:
    return _uninflected(word) in _OFFICE_FORMS
