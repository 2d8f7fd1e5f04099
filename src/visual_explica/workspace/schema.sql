-- store.sqlite has all that a workspace's builds have found. This is workspace format 2.
--
-- Every table maps a text to JSON, and the order of its rows is that of their rowids. The comment on a table gives its
-- key, and then the record that its values hold. People's decisions are in their logs, and pictures in images/.

-- Every recipe

-- An image id. Where the picture comes from: Picture.
CREATE TABLE IF NOT EXISTS pictures (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- An image id. How a folder listed the picture, so that a build notices when it goes missing: Listing.
CREATE TABLE IF NOT EXISTS folder_pictures (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- An image id. true, since the user has given the picture up.
CREATE TABLE IF NOT EXISTS given_up (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A hash of a question. A fact that could not be worked out again, such as the picture that a seed gave: a text.
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A release's version. How many of the lead's rulings the log had when a build last gave that release: a number.
CREATE TABLE IF NOT EXISTS releases (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A name. What else the plan and the lead's page need of the last build's inputs and options.
CREATE TABLE IF NOT EXISTS last_build (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Services

-- A hash of a model's name, a prompt and a picture. What the judge or the scene writer replied: Answer.
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A source, and a hash of a request. What a live search replied, as it came.
CREATE TABLE IF NOT EXISTS source_replies (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A source, a hash of its settings, and a hash of a query. What came of the rows that it proposed: Found.
CREATE TABLE IF NOT EXISTS proposals (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- The explica recipe

-- The id of a selected pair. Its sentences and labels, as the last build read them.
CREATE TABLE IF NOT EXISTS pairs (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A sentence of those pairs. Its query, and what its table says of it: SentenceFacts.
CREATE TABLE IF NOT EXISTS sentences (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A sentence that the table has ever had. When and where it stood there, which tells an edit of it.
CREATE TABLE IF NOT EXISTS wordings (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A sentence, and how pictures were looked for. What was found or generated, and screened: Ranking.
CREATE TABLE IF NOT EXISTS rankings (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A sentence. What screening has dropped in any of its rounds: a list of Reject.
CREATE TABLE IF NOT EXISTS rejects (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A sentence. What the judge made of its candidates: a Judgement for each image id.
CREATE TABLE IF NOT EXISTS judgements (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A hash of a sentence and an image id. A picture that a draft has given to a sentence of a ready pair, oldest first: ModelPick.
CREATE TABLE IF NOT EXISTS model_picks (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A sentence. true, since its picture is generated first, and its partner's is an edit of that.
CREATE TABLE IF NOT EXISTS drawn_first (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A hash of a pair's sentences and its own pictures. What the encoder makes of them: Comparison.
CREATE TABLE IF NOT EXISTS comparisons (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- The chronology recipe

-- An image id. The picture's date, and what screening made of it: CollectionPicture.
CREATE TABLE IF NOT EXISTS collection (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- It has one row. The events, the eras, and which pictures are copies or out of reach: CollectionFacts.
CREATE TABLE IF NOT EXISTS collection_facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
