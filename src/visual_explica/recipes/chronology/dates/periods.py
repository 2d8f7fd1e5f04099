"""Chinese dynasties and reigns, and the Japanese periods that are mistaken for them."""

from collections.abc import Iterator
from dataclasses import dataclass

from visual_explica.recipes.chronology.dates.spans import Realm, Span

# The last year that the tables give to a period that has not ended.
STILL_RUNNING = 2099

# Each record in these tables is NAMES:FIRST_YEAR:LAST_YEAR. Names are parted by "/", and "_" is a space.
# "Jin" alone is missing, because two dynasties a millennium apart are spelled so.
_CHINA = """
    商/shang:-1600:-1046 周/zhou:-1046:-221 西周/western_zhou:-1046:-771 東周/eastern_zhou:-770:-221
    春秋/spring_and_autumn:-770:-476 戰國/warring_states:-475:-221 秦/qin:-221:-206 漢/han:-206:220
    西漢/western_han:-206:25 新莽/xin:9:23 東漢/eastern_han:25:220 三國/three_kingdoms:220:280 晉:265:420
    西晉/western_jin:265:317 東晉/eastern_jin:317:420 六朝/魏晉南北朝/six_dynasties:220:589 南朝:420:589
    南北朝/northern_and_southern:386:589 北朝:386:581 北魏/northern_wei:386:535 東魏/eastern_wei:534:550
    西魏/western_wei:535:557 北齊/northern_qi:550:577 北周/northern_zhou:557:581 隋/sui:581:618 唐/tang:618:907
    五代/五代十國/five_dynasties:907:979 宋/song:960:1279 北宋/northern_song:960:1127 南宋/southern_song:1127:1279
    元/yuan:1271:1368 明/ming:1368:1644 清/qing:1644:1912
"""
# States that ruled beside a Chinese dynasty.
_OTHERS = "遼/liao:907:1125 西夏/western_xia/xixia:1038:1227 金:1115:1234 江戶/edo:1603:1868"
# By house: Tang, Song, Yuan, Ming, Qing, Japan, and the Republic of China.
_REIGNS = {
    "唐": """武德:618:626 貞觀:627:649 永徽:650:655 顯慶:656:661 開元:713:741 天寶:742:756 乾元:758:760 大曆:766:779
        建中:780:783 貞元:785:805 元和:806:820 長慶:821:824 開成:836:840 會昌:841:846 大中:847:860 咸通:860:874""",
    "宋": """建隆:960:963 乾德:963:968 開寶:968:976 太平興國:976:984 雍熙:984:987 端拱:988:989 淳化:990:994 至道:995:997
        咸平:998:1003 景德:1004:1007 大中祥符:1008:1016 天禧:1017:1021 天聖:1023:1032 明道:1032:1033 景祐:1034:1038
        寶元:1038:1040 慶曆:1041:1048 皇祐:1049:1054 至和:1054:1056 嘉祐:1056:1063 治平:1064:1067 熙寧:1068:1077
        元豐:1078:1085 元祐:1086:1094 紹聖:1094:1098 元符:1098:1100 崇寧:1102:1106 大觀:1107:1110 政和:1111:1118
        宣和:1119:1125 靖康:1126:1127 建炎:1127:1130 紹興:1131:1162 隆興:1163:1164 乾道:1165:1173 淳熙:1174:1189
        紹熙:1190:1194 慶元:1195:1200 嘉泰:1201:1204 開禧:1205:1207 嘉定:1208:1224 寶慶:1225:1227 紹定:1228:1233
        端平:1234:1236 嘉熙:1237:1240 淳祐:1241:1252 寶祐:1253:1258 景定:1260:1264 咸淳:1265:1274""",
    "元": """中統:1260:1264 至元:1264:1294 元貞:1295:1297 大德:1297:1307 至大:1308:1311 皇慶:1312:1313 延祐:1314:1320
        至治:1321:1323 泰定:1324:1328 天曆:1328:1330 至順:1330:1333 元統:1333:1335 至元:1335:1340 至正:1341:1368""",
    "明": """洪武/hongwu:1368:1398 建文/jianwen:1399:1402 永樂/yongle:1403:1424 洪熙/hongxi:1425:1425
        宣德/xuande:1426:1435 正統/zhengtong:1436:1449 景泰/jingtai:1450:1457 天順/tianshun:1457:1464
        成化/chenghua:1465:1487 弘治/hongzhi:1488:1505 正德/zhengde:1506:1521 嘉靖/jiajing:1522:1566
        隆慶/longqing:1567:1572 萬曆/wanli:1573:1620 泰昌/taichang:1620:1620 天啟/tianqi:1621:1627
        崇禎/chongzhen:1628:1644""",
    "清": """順治/shunzhi:1644:1661 康熙/kangxi:1662:1722 雍正/yongzheng:1723:1735 乾隆/qianlong:1736:1795
        嘉慶/jiaqing:1796:1820 道光/daoguang:1821:1850 咸豐/xianfeng:1851:1861 同治/tongzhi:1862:1874
        光緒/guangxu:1875:1908 宣統/xuantong:1909:1912""",
    "日本": """明治/meiji:1868:1912 大正/taisho:1912:1926 昭和/showa:1926:1989 平成/heisei:1989:2019
        令和/reiwa:2019:2099""",
    "中華": "民國:1912:2099",
}
_JAPAN = "日本"
_TO_TRADITIONAL = str.maketrans(
    "东战国汉晋齐辽户戸贞观显庆开宝历暦长会兴圣宁丰绍统顺乐万启啓祯绪纪时约间叶华制钱铸",
    "東戰國漢晉齊遼戶戶貞觀顯慶開寶曆曆長會興聖寧豐紹統順樂萬啟啟禎緒紀時約間葉華製錢鑄",
)


@dataclass(frozen=True)
class Reign:
    """A reign is a named run of years. `house` is the dynasty whose emperor it names."""

    house: str
    span: Span


def _read_table(table: str, realm: Realm) -> Iterator[tuple[str, Span]]:
    """Yields each name in one of the tables above, with its span."""
    for record in table.split():
        names, first, last = record.split(":")
        for name in names.replace("_", " ").split("/"):
            yield name, Span(int(first), int(last), realm)


def _reigns_by_name() -> dict[str, list[Reign]]:
    reigns: dict[str, list[Reign]] = {}
    for house, table in _REIGNS.items():
        realm: Realm = "other" if house == _JAPAN else "china"
        for name, span in _read_table(table, realm):
            reigns.setdefault(name, []).append(Reign(house, span))
    return reigns


# Both are keyed by names in traditional characters, and by romanized names in lower case.
DYNASTIES = dict(_read_table(_CHINA, "china")) | dict(_read_table(_OTHERS, "other"))
REIGNS = _reigns_by_name()


def traditional(text: str) -> str:
    """Returns the text with simplified characters made traditional, as far as dates and these names need it."""
    return text.translate(_TO_TRADITIONAL).replace("歷", "曆")
