import csv
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neckline.anatomy.names import NameMatcher

MATCHER = NameMatcher()
match = MATCHER.match

SPELLINGS = {
    "Parotid_R": "RT PAROTID|ParotidRt|rparotid|PAROTIDRIGHT|Parotid (R)|Parotid - right|R Parotid Gland|Parotid_R^e",
    "Parotid_L": "LtParotd|LParotid|pArOtId lEfT|  Parotid   L |Parotid_L^|OAR_Parotid_L|Left partoid",
    "Parotids": "Both parotids|Parotid glands|Parotis bds|双侧腮腺",
    "Glnd_Submand_L": "Lt Submandib|SMG_L|lsmg|L sub mandibular galnd|Submandibluar L|SubMandL",
    "Brainstem": "B stem|BRAIN_STEM|Brain-Stem|Brainstm|BStem",
    "SpinalCord": "Cord|SPINAL_CORD|Spinal Crod|Sp. cord|Spinal-Cord",
    "SpinalCanal": "Spinal canal|Canal|Spinal-Canal|Canal medular|Canal médullaire|Kanał kręgowy|椎管",
    "Bone_Mandible": "Mandible|Mandable|Lower jaw",
    "Esophagus": "Oesophagus|Esophogus",
    "OpticNrv_L": "Optic-Nerve-Lt|L Opt Nerve|ON_L|N. opticus li.",
    "OpticChiasm": "Chiasm|Optic-Chiasm",
    "Eye_L": "Left globe|LTEYE",
    "Orbit_L": "Orbit-Lt",
    "Cochlea_R": "CochleaR|Rt cochlear",
    "Cochlea": "Cochlear",
    "Glnd_Thyroid": "Thyroid",
    "Cartlg_Thyroid": "Thyroid cartilage",
    "Musc_Constrict_S": "PCM_Sup|Superior pharyngeal constrictor",
    "Musc_Sclmast_R": "Rt SCM",
    "Laryngl_Pharynx": "Hypo pharynx",
    "Tongue_Base": "Base of tongue",
    "Musc_Sclmast_L": "left SCM|Sternocleidomastoid muscle L",
    "VB_C1": "vertebrae_C1|C1|C1 vertebral body|Atlas (C1)",
    "VB_C2": "c2|C2 vertebra",
    "VB_C": "Cervical vertebrae",
    "VBs": "vertebral column|Spinal column|Vertebrae|Vertebral bodies|Wirbelsäule",
    "Skull": "Cranium|Skull bone",
    "Clivus": "clivus|Clivus bone|斜坡",
    "Bone_Hyoid": "hyoid|Hyoid bone",
    "Bone_Mastoid_R": "mastoid R|Rt mastoid process",
    "Cricoid": "Cricoid cartilage",
    "Air_Pharynx": "pharyngeal air|Air pharynx|Air-Pharynx|Pharyngeal airway",
    "Cavity_Nasal": "Nasal cavity|Nasal cavities",
    "Sinus_Maxilry_L": "Lt max sinus|Left maxillary antrum",
    "Sinus_Sphenoid": "sphenoid sinus|Sphenoidal sinuses",
    "Sinus_Cavern_R": "Right cavernous sinus|Cav sinus R|Sinus cavernosus re|Sinus caverneux D",
    "Fossa_Pteryg_L": "Pterygoid fossa left|Fossa pterygoidea li",
    "Spc_Paraphar_R": "Rt parapharyngeal space|PPS_R|Para-pharyngeal space R",
    "Petrous_Tip_L": "Petrous apex L|left petrous tip|Apex of petrous bone Lt",
    "For_Ovale_L": "foramen ovale lt|ForamenOvale_L|左侧卵圆孔",
    "For_Rotundum_R": "R foramen rotundum|右圆孔",
    "For_Lacerum_L": "Foramen lacerum (left)",
    "Femur_Head_L": "Femoral Head Lt",
    "Body": "BODY|Body contour|patient|Körper",
    "External": "EXTERNAL|External contour",
    "LN_Neck_II_L": "Level II L|Lt level 2|level 2 left|LN_L_II|Niveau II G",
    "LN_Neck_IVA_L": "LN_Neck_IVa_L|L_IVA_Neck_LN|Level 4a left|LevelIVaL|LN_Neck_IVA_L^e",
    "LN_Neck_VII_R": "Level VII R|Level 7 Rt",
    "LN_Neck_VIIA_R": "Level VIIa R|LN_Neck_VIIA_R^|Rt retropharyngeal nodes",
    "LN_Neck_IA": "Level Ia",
    "LN_Neck_IB_L": "Submandibular nodes L",
    "GTVp": "GTVp|GTV primary|GTV-T",
    "GTVn2": "GTVn2|GTV_N2",
    "CTVn_L": "CTV nodes left",
    "CTV_High": "CTV_High|CTV high risk|CTV_High^e",
    "CTV_5600": "CTV56|CTV_5600|CTV 56 Gy",
    "PTV_5940": "PTV 59.4Gy|PTV_59,4|PTV5940cGy",
    "SpinalCord_PRV05": "spinalcord_prv05|PRV05_SpinalCord",
    "OpticNrv_PRV03_L": "L_PRV03_OpticNrv",
    "E-PTV_Ev05_7000": "e-ptv_ev05_7000",
}

TRANSLATIONS = {
    "Parotid_L": "Parotis li|Parotide G|Parótida izq|Parótida I|Parotide sx|Parótida E|Parotis sin|Parotis V|"
    "Ślinianka przyuszna lewa|Околоушная железа слева|左侧腮腺|左耳下腺",
    "Parotid_R": "Ohrspeicheldrüse rechts|ParotideD|Parótida dcha|Parotide dx|Parotis hö|Przyusznica P|腮腺(右)",
    "Glnd_Submand_R": "Glande sous-maxillaire droite|Gl. submandibularis re.|Submandibular D|右顎下腺",
    "Brainstem": "Hirnstamm|Tronc cérébral|Tronco del encéfalo|Hersenstam|Hjärnstam|"
    "Pień mózgu|Ствол головного мозга|脳幹",
    "SpinalCord": "Rückenmark|Ru\u0308ckenmark|Rueckenmark|Moelle épinière|Médula|Midollo spinale|Спинной мозг|脊髓",
    "Eye_L": "Œil gauche|Øje venstre|Olho esquerdo",
}

NOT_MATCHED = {
    "PRV": "Cord PRV|SPINL_CRD_PRV|PRVBRAINSTEM|Parotid_L_PRV",
    "expansion": "Cord+5mm|cord_05|Cord 5|Brainstem_3mm|Brainstem ext|cord extend|PTV70_3mm|CTV_5|Jugular_Int_L_5",
    "helper": "zCord|zbrainstem|Brainstemz|z_Parotid_L|_Cord|optChiasm|Opt Chiasm|Nerve_L_opt|Cord ring|PTV70_opt",
    "Boolean": "L Parotid - PTV60|Brain-Brainstem|Brain Brainstem|Larynx-Supraglottis|Eye-Lens_L|Mandible sub|"
    "CTV-GTV|Cord-|Brain - stem",
    "part": "Parotid_L~|Parotid L superficial lobe|Parotid_L_sup|Mandible L|Upper lip|Cervical cord",
    "no single side": "Parotid|Eye|Orbit|Parotids L|Submandibular glands L|Parotid L R|LParotid R|Parotid L+R|Level V",
    "side letter of another language": "Parotid D|Parotid G|Parotid P|G Parotide|Parotide S|l'oeil",
    "ending, not a side": "orbital|retinal|synsnerver",
    "other organ": "Barotid L|Parynx|Axilla|Rectus|Subglottis|Spine|Medulla|Médula ósea|Cord L|Ear canal L|Cord canal",
    "neighbour": "Pterygopalatine fossa L|Pterygoid L|Petrous bone L|Foramen magnum|Foramen spinosum L|Sphenoid|"
    "Skull base|Parapharyngeal nodes L|Mastoid air cells L|Clavus|Airway|Air|Atlas|Vertebra|C8",
    "landmark, but not one whole": "Foramen ovale|Cavernous sinus|Clivus L|C1 L|C1-C2|C1-2|Pharynx-Air|Pharynx - air|"
    "Skull-Clivus|Vertebrae-C1",
    "level": "Level II-IV L|Level I-V L|Level I V L|Nivel II I|LN 2 L|LN_Neck_L2|Level IIII L|Level VIAI L|Level LIII",
    "targets": "GTV50|PTV594|CTV_L|PTV-3|PTV 59.444|PTV70-PTV56|PTV_0070",
    "custom": "Parotid_L^old|Parotid_L (2)|Cord*|^e| |Cord\x00",
}

PAIRED = """LN_Neck_IB LN_Neck_II LN_Neck_III LN_Neck_IVA LN_Neck_IVB LN_Neck_VA LN_Neck_VB LN_Neck_VIIA LN_Neck_VIIB
Glnd_Submand Eye Lens OpticNrv Cochlea Musc_Sclmast Bone_Mastoid Orbit Sinus_Maxilry Fossa_Pteryg Spc_Paraphar
Sinus_Cavern Petrous_Tip For_Ovale For_Rotundum For_Lacerum"""
SINGLE = """LN_Neck_IA LN_Neck_VI SpinalCanal Brain OpticChiasm Cavity_Oral Skull Maxilla Clivus VB_C1 VB_C2 VBs
Bone_Hyoid Cartlg_Thyroid Cricoid Nasopharynx Air_Pharynx Cavity_Nasal Sinus_Sphenoid"""


def cases(table):
    return [(name, key) for key, names in table.items() for name in names.split("|")]


@pytest.mark.parametrize(("name", "standard"), cases(SPELLINGS) + cases(TRANSLATIONS))
def test_a_spelling_gets_its_standard_name(name, standard):
    assert match(name) == standard


@pytest.mark.parametrize(("name", "kind"), cases(NOT_MATCHED))
def test_a_doubtful_name_gets_none(name, kind):
    assert match(name) is None


@pytest.mark.parametrize("name", SINGLE.split() + [stem + side for stem in PAIRED.split() for side in ("_L", "_R")])
def test_a_head_and_neck_structure_keeps_its_name_as_an_estimate_too(name):
    assert [match(name + marker) for marker in ("", "^e", "^")] == [name] * 3


def test_every_name_of_the_standard_gives_its_primary_name(formats):
    with (formats / "tg263.csv").open(encoding="utf-8-sig") as table:
        rows = [(row["TG263-Primary Name"], row["TG-263-Reverse Order Name"]) for row in csv.DictReader(table)]
    assert len(rows) > 700
    for primary, reverse in rows:
        spellings = [primary, reverse, primary.upper(), reverse.lower(), primary + "^e"]
        assert [match(spelling) for spelling in spellings] == [primary] * 5


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("Brainstm", "'brainstm' read as 'brainstem'"),
        ("Cord PRV", "'prv' marks a planning risk volume"),
        ("Parotid", "Parotid needs a side"),
        ("Parotid L Smith", "'smith' is not a known word"),
    ],
)
def test_the_reason_is_given(name, reason):
    assert MATCHER.explain(name).reason == reason


def slips(word):
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in string.ascii_lowercase:
            yield from (head + letter + tail, head + letter + tail[1:])


@pytest.mark.parametrize(
    ("form", "word"),
    [
        ("{} left", "parotid"),
        ("rt {}", "submandibular"),
        ("{} r", "cochlea"),
        ("{} l", "lens"),
        ("{} l", "orbit"),
        ("{} g", "parotide"),
        ("parotid {}", "left"),
        ("parotid {}", "right"),
        ("parotis {}", "links"),
        ("spinal {}", "cord"),
        ("spinal {}", "canal"),
        ("{} iia l", "level"),
        ("{}", "brainstem"),
        ("{}", "larynx"),
        ("{}", "pharynx"),
        ("{}", "mandible"),
        ("{}", "parotidleft"),
    ],
)
def test_no_single_slip_gives_another_side_or_organ(form, word):
    wanted = match(form.format(word))
    assert wanted is not None
    # "Carotid" is a correctly spelt word, which nothing can tell from a slip.
    found = {slip: match(form.format(slip)) for slip in slips(word) if not slip.startswith("carotid")}
    assert {slip: name for slip, name in found.items() if name not in (wanted, None)} == {}


@given(
    st.sampled_from([name for name, _ in cases(SPELLINGS) + cases(TRANSLATIONS) if "TV" not in name.upper()]),
    st.sampled_from(["PRV", "opt", "z", "ring", "avoid", "5mm", "03", "PTV", "deep", "old"]),
    st.sampled_from([" ", "_", "-", " - ", "+"]),
    st.booleans(),
)
def test_a_marker_never_leaves_the_organ_itself(name, marker, separator, before):
    assert match(separator.join([marker, name] if before else [name, marker])) != match(name)


@given(st.text())
def test_any_text_gets_a_reason(name):
    assert MATCHER.explain(name).reason


@pytest.mark.parametrize(
    "name", ["parotid" * 100_000, "l" * 128, "lire" * 32, "PTV" + " _" * 60 + "x", "ﷺ" * 128], ids=len
)
def test_a_long_name_gets_none(name):
    assert match(name) is None
