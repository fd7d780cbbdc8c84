"""What the apps hold. A name has the same colour and icon at every seed, as in a real app."""

COLOURS = "#e53935 #1e63e9 #2e9e4f #fb8c00 #8e24aa #00b8d4 #f0509a #795548 #9ec700 #263238 #f2c200 #00796b"
GREY = "#90a4ae"

# Names, their icons (one for all, or one each), the small print, and the word that makes a lookalike.
POOLS = {
    "person": [
        "Ada Moss,Ben Okoro,Cleo Park,Dev Rao,Eva Stein,Finn Doyle,Gia Rossi,Hugo Blanc,Ines Vega,Jon Berg,"
        "Kim Sato,Lena Novak",
        "",
        "Work,Family,Friends,Book club",
        "Lind",
    ],
    "product": [
        "Desk lamp,Coffee mug,House plant,Wall clock,Rain umbrella,Road bike,Cotton shirt,Leather bag,"
        "Paper notebook,Film camera,Brass key,Studio headphones",
        "lamp,mug,leaf,clock,umbrella,bike,shirt,bag,book,camera,key,headphones",
        "$24,$9,$15,$32,$18,$240",
        "sticker",
    ],
    "network": [
        "Attic Net,Blue Cafe,City Library,Dock Street,East Wing,Ferry Lounge,Garden Shed,Harbour Inn,"
        "Island Hut,Juniper House,Kiln Studio,Lake Cabin",
        "wifi",
        "Secured,Strong signal,Weak signal",
        "Annex",
    ],
    "device": [
        "Run Buds,Hall Speaker,Sport Watch,Family Car,Work Laptop,Lounge TV,Action Camera,Smart Lamp,"
        "Door Lock,Bike Meter,Key Finder,Old Phone",
        "headphones,speaker,clock,car,laptop,play,camera,lamp,lock,bike,key,phone",
        "Nearby,Seen today,Seen last week",
        "Case",
    ],
    "feature": [
        "Flight mode,Dark theme,Battery saver,Auto brightness,Quiet hours,Mobile hotspot,Location access,"
        "Screen lock,Data saver,Drive mode,Night light,Wake alarm",
        "send,moon,bolt,sun,bell,wifi,pin,lock,leaf,car,lamp,clock",
        "System",
        "tips",
    ],
    "bill": [
        "Home insurance,Water rates,Garden care,Power supply,Music plan,Fibre internet,Gym pass,Book club,"
        "Bike lease,Car loan,Solar lease,Phone plan",
        "home,drop,leaf,bolt,note,wifi,heart,book,bike,car,sun,phone",
        "$42 due,$18 due,$65 due,$27 due",
        "survey",
    ],
    "card": [
        "Ruby card,Travel card,Grocery card,Fuel card,Student card,Online card,Gift card,Business card,"
        "Family card,Black card,Gold card,Savings card",
        "card",
        "Debit,Credit,Prepaid",
        "voucher",
    ],
    "event": [
        "Doctor visit,Team meeting,Garden party,Coffee break,Choir practice,Swim lesson,Birthday dinner,"
        "Reading group,Bike ride,Photo shoot,Beach trip,Sales call",
        "heart,laptop,leaf,mug,note,drop,star,book,bike,camera,sun,phone",
        "09:00,10:30,12:00,14:15,16:00,18:30",
        "notes",
    ],
    "album": [
        "Red Static,Blue Hours,Green Rooms,Amber Roads,Violet Nights,Clear Water,Pink Letters,Slow Coffee,"
        "Lime Season,Iron Gates,Golden Noon,Deep Harbour",
        "bolt,clock,leaf,car,moon,drop,heart,mug,umbrella,key,sun,pin",
        "12 songs,9 songs,14 songs",
        "Demos",
    ],
    "playlist": [
        "Workout mix,Focus mix,Garden mix,Driving mix,Sleep mix,Rain mix,Party mix,Cafe mix,Cycling mix,"
        "Study mix,Summer mix,Travel mix",
        "bolt,laptop,leaf,car,moon,umbrella,star,mug,bike,book,sun,send",
        "24 songs,31 songs,8 songs",
        "podcast",
    ],
}

# What instructions ask to have typed or chosen.
VALUES = {
    "phrase": ["Thank you", "See you soon", "Sounds good", "Call me", "Not today", "Well done"],
    "title": ["Lunch", "Budget", "Holiday", "Tickets", "Repairs", "Picnic"],
    "amount": ["15", "20", "40", "75", "120", "250"],
    "password": ["maple7", "otter42", "quartz9", "tulip3", "comet8", "harbor5"],
    "day": ["Mon", "Tue", "Wed", "Thu", "Fri"],
    "delivery": ["Post", "Express", "Pickup"],
    "rating": ["Poor", "Fair", "Good", "Great"],
    "size": ["Small", "Medium", "Large"],
    "tone": ["Chime", "Bells", "Piano", "Silent"],
}


def colour(index):
    return COLOURS.split()[index % 12]


def names_in(pool):
    return POOLS[pool][0].split(",")


def look_of(name, pool):
    names, icons, notes = names_in(pool), POOLS[pool][1].split(","), POOLS[pool][2].split(",")
    if name not in names:
        return {"label": name, "colour": GREY, "icon": "tag" if icons[0] else "", "note": notes[0]}
    index = names.index(name)
    icon, note = icons[index % len(icons)], notes[index % len(notes)]
    return {"label": name, "colour": colour(index), "icon": icon, "note": note}
