"""Sentences for scoring name masking beyond ExpliCa. The sentences and their labels are model-written."""

import random

GIVEN_NAMES = [
    "Aarav", "Abebe", "Adaeze", "Agnieszka", "Ahmed", "Aiko", "Akosua", "Aleksandr", "Amara", "Ananya", "Anh",
    "Aoife", "Arjun", "Astrid", "Ayşe", "Babajide", "Bao", "Bjørn", "Bongani", "Caoimhe", "Chidi", "Chinedu", "Dagny",
    "Dariush", "Deepika", "Dimitris", "Efua", "Eilidh", "Émilie", "Emre", "Eun-ji", "Farhad", "Fatima", "Femi",
    "Giorgos", "Gökhan", "Guadalupe", "Hamid", "Haruto", "Hiroshi", "Ifeoma", "Ilse", "Imani", "Iñaki", "Ingrid",
    "Isha", "Jae-won", "Jean-Luc", "Jiho", "João", "Jyoti", "Kai", "Kamala", "Katarzyna", "Keanu", "Kenji", "Khadija",
    "Kiri", "Kofi", "Kwame", "Lakshmi", "Lars", "László", "Leilani", "Lerato", "Linh", "Lwazi", "Małgorzata", "Malia",
    "Mehmet", "Mei", "Minh", "Mustafa", "Nasrin", "Ngozi", "Niamh", "Nikolai", "Noor", "Oksana", "Olumide", "Omar",
    "Oisín", "Parisa", "Priya", "Quetzal", "Rahul", "Ravi", "Reza", "Rin", "Sakura", "Sanjay", "Saoirse", "Seo-yeon",
    "Shirin", "Sione", "Sipho", "Siti", "Somchai", "Søren", "Svetlana", "Takumi", "Tamar", "Tariq", "Temperance",
    "Thandiwe", "Thiago", "Tuan", "Uma", "Vikram", "Wanjiru", "Wei", "Wiremu", "Xiadani", "Ximena", "Xiuying", "Yael",
    "Yara", "Yuki", "Yusuf", "Zainab", "Zeynep", "Zoltán", "Zsofia", "Rose", "Hope", "Grace", "Will", "Joy", "Daisy",
    "Faith", "Hunter", "Dawn", "Summer", "Chase", "Ruby", "Amber", "Holly", "Sydney", "Florence", "Victoria",
    "Jordan", "April",
]  # fmt: skip

FULL_NAMES = [
    "Ana María López", "Wei Zhang", "Jan van der Berg", "Fatima al-Sayed", "Seán O'Connor", "Kim Min-jun",
    "Nguyen Thi Lan", "Mary-Jane Watson", "Priya Raman", "Luca De Santis", "Olu Adeyemi", "John F. Miller",
]  # fmt: skip

# Each {} takes a name.
FRAMES = [
    "{} watered the tomatoes.", "{} was thirsty.", "{} missed the last bus.", "{}'s bicycle had a flat tire.",
    "The teacher praised {}.", "{} lent {} an umbrella.", "{} and {} painted the fence.", "The goat followed {} home.",
    "{} is afraid of heights.", "The waiter brought {} the bill.", "{} slipped on the ice.", "{} burned the rice.",
    "A neighbour repaired {}'s roof.", "{} forgot her passport.", "{} tied his shoes.", "{} flew to Lisbon in March.",
    "The children played chess with {}.", "{} has a fever.", "After lunch, {} took a nap.", "{} won the race.",
    "{} opened the window.", "The rain soaked {}.", "{} bought a Toyota.", "{} moved to Kenya with {}.",
]  # fmt: skip

NAMELESS = [
    "Grandma knitted a scarf.", "Mom packed the lunch boxes.", "Dad fell asleep on his sofa.",
    "The boy hugged Grandpa.", "Paris was crowded.",
    "Kenya exports tea.", "London flooded last winter.", "Japan raised its taxes.",
    "The family drove to Florence.", "The ferry reached Sydney.", "The tourists camped in Jordan.",
    "The students visited Milan.", "The plane landed in Austin.", "Brazil won the match.", "Venice is sinking.",
    "April was rainy.", "The shop closes in May.", "June is the hottest month here.", "The baby was born in August.",
    "Monday was a holiday.", "Christmas is coming.", "The wedding was moved to April.", "March brought snow.",
    "Apple released a new phone.", "Toyota recalled its cars.", "Nike opened a store.", "Netflix raised the price.",
    "The girl ate at McDonald's.", "The man bought a Mercedes.", "Amazon delivered the parcel.", "Google was down.",
    "The woman sold her Ford.", "The boy drank a Pepsi.", "Ikea sells cheap shelves.", "Tesla built a factory.",
    "The driver parked the Ferrari.", "Samsung's profits fell.", "The child built a Lego tower.", "Disney made a film.",
    "Rain fell all night.", "Bees visited the roses.", "Someone rang the bell.", "Hope is hard to keep.",
    "Summer ended early.", "Dinner was cold.", "Police closed the road.", "Doctors washed their hands.",
    "The student learned Spanish.", "The climber reached the top of Everest.", "The ship crossed the Atlantic.",
    "The patient has Parkinson's disease.", "The boy failed his Maths exam.", "The nurse moved from Lagos to Osaka.",
    "Will the train arrive on time?", "The bus stopped on Victoria Street.", "Granny baked her famous pie.",
]  # fmt: skip


def named_cases(seed: int) -> list[tuple[str, str]]:
    """Sentences with their right masked forms. Each name occurs once, so none can be learnt from another sentence."""
    generator = random.Random(seed)
    names = generator.sample([*GIVEN_NAMES, *FULL_NAMES], len(GIVEN_NAMES) + len(FULL_NAMES))
    cases = []
    while len(names) > 1:
        frame = generator.choice(FRAMES)
        slots = frame.count("{}")
        cases.append((frame.format(*[names.pop() for _ in range(slots)]), frame.format(*["[PERSON]"] * slots)))
    return cases
