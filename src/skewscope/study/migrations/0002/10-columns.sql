-- `details` is a JSON object with the other columns of the table that a row came from.
ALTER TABLE published ADD COLUMN counted_at INTEGER;
ALTER TABLE published ADD COLUMN details TEXT;
ALTER TABLE sources ADD COLUMN details TEXT;
ALTER TABLE viewers ADD COLUMN details TEXT;

-- Others' feeds and posts go on naming someone who withdrew, so every spelling has a digest.
-- Only those of role 'account' keep a viewer out. 'first word' marks where a longer name may begin.
ALTER TABLE forgotten ADD COLUMN role TEXT NOT NULL DEFAULT 'account';
ALTER TABLE forgotten ADD COLUMN pseudonym TEXT;
UPDATE forgotten SET pseudonym = 'withdrawn-' || lower(hex(randomblob(6)));
