"""Short queries for Flickr8k, each with the words by which a caption shows that a photo fits it."""

# A thing, and other words for it.
THINGS = """
baby backpack balloon bench bicycle/bike/biker/cyclist/bicyclist/bmx
bird/duck/gull/seagull/pigeon/crane/goose boat/canoe/kayak/raft/sailboat bridge bus camel camera
car/truck/vehicle cat couch/sofa cow/bull dog/puppy/poodle/greyhound/collie/terrier/retriever
fence fire/campfire/bonfire flag flower fountain frisbee guitar helmet horse/pony
motorcycle/motorbike/motorcyclist/bike mountain/mountaintop parade playground pool rainbow rope
sheep skateboard/skateboarder/skater skier/ski/skiing slide snow/snowy
snowboard/snowboarder/snowboarding soccer football basketball baseball tennis hockey sunglasses
sunset surfer/surfing/surfboard/surf swing tent train/subway trampoline umbrella waterfall
beach/shore/sand bed cake microphone wrestler/wrestling/wrestle climber/climbing/climb kite
fish/fishing book/reading phone/cellphone cigarette/smoking graffiti bubble stairs/step/staircase
forest/wood crowd mud/muddy sled/sledding scooter
"""
# Each subject goes with each scene.
SUBJECTS = {
    "a dog": "dog/puppy",
    "a child": "child/children/boy/girl/kid/toddler",
    "a man": "man/men/guy/person",
    "a woman": "woman/women/lady/girl",
}
SCENES = {
    "on a beach": "beach/shore/sand/ocean",
    "in the snow": "snow/snowy",
    "in the water": "water/pool/lake/river/ocean",
    "on the grass": "grass/grassy/field/lawn/yard",
    "on a bench": "bench",
    "with a ball": "ball",
    "riding a bicycle": "bicycle/bike",
    "playing soccer": "soccer",
    "climbing a rock": "climbing/climb/climber",
    "holding a camera": "camera",
    "wearing a hat": "hat/cap",
    "wearing sunglasses": "sunglasses",
    "riding a horse": "horse",
    "playing a guitar": "guitar",
    "on a swing": "swing",
    "jumping a fence": "fence/hurdle",
    "on a street": "street/road/sidewalk",
    "in a boat": "boat/canoe/kayak",
    "on a skateboard": "skateboard/skateboarder",
    "reading a book": "book/reading",
    "in a red shirt": "red",
    "catching a frisbee": "frisbee",
    "carrying a stick": "stick",
    "in a forest": "forest/wood",
}
# Things that none of the validation photos is about.
ABSENT = """
sushi, a submarine, a toaster, a lion, a penguin, a volcano, a harp, a tractor, a lighthouse, a
spider, a cactus, a robot, strawberries, a piano, a helicopter, a castle, a snake, a butterfly,
fireworks, a calculator, mushrooms, a windmill, a typewriter, a kangaroo, a bathtub, a laptop on a
desk, an astronaut on the moon, a chess board, a bowl of soup, a washing machine, a dentist at
work, a cup of coffee, a coral reef, an empty office, a pile of coins, a sewing machine, a ballet
dancer, a wedding cake, a vase of tulips, a sleeping fox, a monkey eating a banana, a man ironing
a shirt, a woman playing the cello, a child brushing teeth, a dog driving a truck, a chef chopping
onions, a red vintage airplane, a cat chasing a mouse, a scientist looking into a microscope, a
man milking a goat
"""
