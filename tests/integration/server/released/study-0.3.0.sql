-- A simulated study's database, as Ringless 0.3.0 stored it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0005');
CREATE TABLE alerted (
	"key" TEXT NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
CREATE TABLE aliases (
	name TEXT NOT NULL, 
	individual TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "aliases" VALUES('0620000514','Zoë');
INSERT INTO "aliases" VALUES('011016BA90','Ada');
CREATE TABLE birds (
	name TEXT NOT NULL, 
	ring TEXT, 
	sex TEXT, 
	species TEXT, 
	notes TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "birds" VALUES('Zoë','A1','female',NULL,'limps');
INSERT INTO "birds" VALUES('Ada','B2',NULL,NULL,NULL);
CREATE TABLE call_labels (
	call TEXT NOT NULL, 
	individual TEXT NOT NULL, 
	source TEXT NOT NULL, 
	PRIMARY KEY (call), 
	FOREIGN KEY(call) REFERENCES sounds (id)
);
CREATE TABLE changes (
	number INTEGER NOT NULL, 
	utc DOUBLE NOT NULL, 
	author TEXT NOT NULL, 
	text TEXT NOT NULL, 
	edits JSON NOT NULL, 
	undone_by TEXT, 
	undone_utc DOUBLE, 
	PRIMARY KEY (number)
);
INSERT INTO "changes" VALUES(1,1799168150.1769924,'root','Imported 1 birds from b.csv','[{"table": "aliases", "key": {"name": "0620000514"}, "before": null, "after": {"name": "0620000514", "individual": "Zo\u00eb"}}, {"table": "birds", "key": {"name": "Zo\u00eb"}, "before": null, "after": {"name": "Zo\u00eb", "ring": null, "sex": null, "species": null, "notes": null}}, {"table": "birds", "key": {"name": "Zo\u00eb"}, "before": {"name": "Zo\u00eb", "ring": null, "sex": null, "species": null, "notes": null}, "after": {"name": "Zo\u00eb", "ring": "A1", "sex": "female", "species": null, "notes": "limps"}}]',NULL,NULL);
INSERT INTO "changes" VALUES(2,1799168150.1978712,'ann','Renamed 011016BA90 to Ada','[{"table": "aliases", "key": {"name": "011016BA90"}, "before": null, "after": {"name": "011016BA90", "individual": "Ada"}}, {"table": "birds", "key": {"name": "Ada"}, "before": null, "after": {"name": "Ada", "ring": null, "sex": null, "species": null, "notes": null}}]',NULL,NULL);
INSERT INTO "changes" VALUES(3,1799168150.2091229,'ann','Changed the particulars of Ada','[{"table": "birds", "key": {"name": "Ada"}, "before": {"name": "Ada", "ring": null, "sex": null, "species": null, "notes": null}, "after": {"name": "Ada", "ring": "B2", "sex": null, "species": null, "notes": null}}]',NULL,NULL);
INSERT INTO "changes" VALUES(4,1799168150.2415979,'ann','Named a visit Bea','[{"table": "labels", "key": {"picture": "b8eecec5b8284cdc91d9dde1b29ca954"}, "before": null, "after": {"picture": "b8eecec5b8284cdc91d9dde1b29ca954", "individual": "Bea", "source": "person"}}, {"table": "labels", "key": {"picture": "69c41492c0734849b99a0f3bd384c52f"}, "before": null, "after": {"picture": "69c41492c0734849b99a0f3bd384c52f", "individual": "Bea", "source": "person"}}]',NULL,NULL);
INSERT INTO "changes" VALUES(5,1799168150.2732518,'ann','Renamed Bea to Cid','[{"table": "aliases", "key": {"name": "Bea"}, "before": null, "after": {"name": "Bea", "individual": "Cid"}}, {"table": "birds", "key": {"name": "Cid"}, "before": null, "after": {"name": "Cid", "ring": null, "sex": null, "species": null, "notes": null}}]','bob',1799168150.2994614);
CREATE TABLE clock_fixes (
	id TEXT NOT NULL, 
	station TEXT NOT NULL, 
	boot TEXT NOT NULL, 
	source TEXT NOT NULL, 
	utc DOUBLE NOT NULL, 
	monotonic DOUBLE NOT NULL, 
	step DOUBLE NOT NULL, 
	synchronised BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE days (
	station TEXT NOT NULL, 
	day DATE NOT NULL, 
	touched BIGINT NOT NULL, 
	digested BIGINT NOT NULL, 
	counts JSON, 
	digest JSON, 
	PRIMARY KEY (station, day)
);
INSERT INTO "days" VALUES('oak','2025-05-01',8,8,'{"reads": 4, "pictures": 4, "imported": 0, "tagged": 2, "visits": 2}','{"birds": {"011016BA90": {"hours": {"14": 1}, "pictures": 2, "calls": 0, "heard": 0, "last": 1746100812.5, "picture": {"id": "2a0f09427671468e951c1aad99b3c586", "box": [4.0, 4.0, 40.0, 28.0], "source": "tag", "merit": [true, 1.0]}}, "0620000514": {"hours": {"14": 1}, "pictures": 0, "calls": 0, "heard": 0, "last": 1746100832.0, "picture": {"id": "ac7db2b1605e4faba2a614bcf709402b", "box": [4.0, 4.0, 40.0, 28.0], "source": "model", "merit": [false, 1.0]}}}, "pairs": [["011016BA90", "0620000514", 1]], "last_read": 1746100812.5, "last_picture": {"id": "7756e73656644a96ba6801ae117e186c", "utc": 1746100832.0}, "untagged": 2, "calls": 0}');
INSERT INTO "days" VALUES('oak','2025-05-02',5,5,'{"reads": 4, "pictures": 2, "imported": 0, "tagged": 2, "visits": 1}','{"birds": {"Bea": {"hours": {"13": 1}, "pictures": 2, "calls": 0, "heard": 0, "last": 1746187202.5, "picture": {"id": "b8eecec5b8284cdc91d9dde1b29ca954", "box": [4.0, 4.0, 40.0, 28.0], "source": "person", "merit": [true, 1.0]}}}, "pairs": [], "last_read": 1746187202.5, "last_picture": {"id": "69c41492c0734849b99a0f3bd384c52f", "utc": 1746187202.0}, "untagged": 0, "calls": 0}');
INSERT INTO "days" VALUES('oak','2025-05-03',8,8,'{"reads": 0, "pictures": 4, "imported": 0, "tagged": 0, "visits": 2}','{"birds": {"011016BA90": {"hours": {"14": 2}, "pictures": 0, "calls": 0, "heard": 0, "last": 1746273606.0, "picture": {"id": "b764677fe6e2401f905cb0e157fca7c3", "box": [4.0, 4.0, 40.0, 28.0], "source": "model", "merit": [false, 1.0]}}}, "pairs": [], "last_read": null, "last_picture": {"id": "a419f468a2c04816b09be4a7953d774f", "utc": 1746273606.0}, "untagged": 4, "calls": 0}');
INSERT INTO "days" VALUES('elm','2000-01-01',1,1,'{"reads": 1, "pictures": 0, "imported": 0, "tagged": 0, "visits": 0}','{"birds": {}, "pairs": [], "last_read": null, "last_picture": [], "untagged": 0, "calls": 0}');
INSERT INTO "days" VALUES('elm','2000-01-02',1,1,'{"reads": 1, "pictures": 0, "imported": 0, "tagged": 0, "visits": 0}','{"birds": {"0620000999": {"hours": {"8": 1}, "pictures": 0, "calls": 0, "heard": 0, "last": 946796400.0}}, "pairs": [], "last_read": 946796400.0, "last_picture": [], "untagged": 0, "calls": 0}');
INSERT INTO "days" VALUES('elm','2000-01-03',1,1,'{"reads": 1, "pictures": 0, "imported": 0, "tagged": 0, "visits": 0}','{"birds": {"0620000999": {"hours": {"8": 1}, "pictures": 0, "calls": 0, "heard": 0, "last": 946882800.0}}, "pairs": [], "last_read": 946882800.0, "last_picture": [], "untagged": 0, "calls": 0}');
INSERT INTO "days" VALUES('elm','2025-05-01',1,1,'{"reads": 1, "pictures": 0, "imported": 0, "tagged": 0, "visits": 0}','{"birds": {"0620000999": {"hours": {"8": 1}, "pictures": 0, "calls": 0, "heard": 0, "last": 1746079200.0}}, "pairs": [], "last_read": 1746079200.0, "last_picture": [], "untagged": 0, "calls": 0}');
INSERT INTO "days" VALUES('elm','2025-05-03',1,1,'{"reads": 1, "pictures": 0, "imported": 0, "tagged": 0, "visits": 0}','{"birds": {"0620000999": {"hours": {"8": 1}, "pictures": 0, "calls": 0, "heard": 0, "last": 1746252000.0}}, "pairs": [], "last_read": 1746252000.0, "last_picture": [], "untagged": 0, "calls": 0}');
CREATE TABLE deployments (
	number INTEGER NOT NULL, 
	bundle TEXT NOT NULL, 
	utc DOUBLE NOT NULL, 
	withdrawn BOOLEAN NOT NULL, "group" TEXT DEFAULT '' NOT NULL, on_trial BOOLEAN DEFAULT 0 NOT NULL, canary TEXT, why TEXT, 
	PRIMARY KEY (number)
);
CREATE TABLE doubts (
	id TEXT NOT NULL, 
	station TEXT NOT NULL, 
	day DATE NOT NULL, 
	kind TEXT NOT NULL, 
	priority DOUBLE NOT NULL, 
	facts JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "doubts" VALUES('3a5935291b8645dabb76234cecc19856','oak','2025-05-01','disagreement',5.5,'{"pictures": [{"id": "2a0f09427671468e951c1aad99b3c586", "box": [4.0, 4.0, 40.0, 28.0]}, {"id": "ba0cc7f85da8405cb7f635811887916b", "box": [4.0, 4.0, 40.0, 28.0]}], "utc": 1746100809.5, "said": "0620000514", "score": 0.5, "tag": "011016BA90", "candidates": ["011016BA90", "0620000514"]}');
CREATE TABLE identifications (
	id TEXT NOT NULL, 
	station TEXT NOT NULL, 
	picture TEXT NOT NULL, 
	bundle TEXT NOT NULL, 
	birds JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "identifications" VALUES('e553a86d87194056b4fe486413faba8d','oak','2a0f09427671468e951c1aad99b3c586','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "0620000514", "nearest": "0620000514", "score": 0.5}}]');
INSERT INTO "identifications" VALUES('b40ff80d1a014a3cb9180306d9811de2','oak','ba0cc7f85da8405cb7f635811887916b','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "0620000514", "nearest": "0620000514", "score": 0.5}}]');
INSERT INTO "identifications" VALUES('de18b862df9640f687d5231f169b8915','oak','ac7db2b1605e4faba2a614bcf709402b','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "0620000514", "nearest": "0620000514", "score": 0.5}}]');
INSERT INTO "identifications" VALUES('2ecdb91f97634442923bb8712cd50244','oak','7756e73656644a96ba6801ae117e186c','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "0620000514", "nearest": "0620000514", "score": 0.5}}]');
INSERT INTO "identifications" VALUES('c8ac3eaf77994dc79bcc1a3f89f5330d','oak','b8eecec5b8284cdc91d9dde1b29ca954','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "011016BA90", "nearest": "011016BA90", "score": 0.5}}]');
INSERT INTO "identifications" VALUES('b76dc35ef7a14e2ca3514f35285590c8','oak','69c41492c0734849b99a0f3bd384c52f','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "011016BA90", "nearest": "011016BA90", "score": 0.5}}]');
INSERT INTO "identifications" VALUES('41f99994fbb940909703d900b89cb1d7','oak','b764677fe6e2401f905cb0e157fca7c3','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "011016BA90", "nearest": "011016BA90", "score": 0.5}}]');
INSERT INTO "identifications" VALUES('ab41ea41fc7b472db06766831a39fed9','oak','698ceba91dd34a98b7a78e294a929b9f','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "011016BA90", "nearest": "011016BA90", "score": 0.5}}]');
INSERT INTO "identifications" VALUES('f58bf406b5bb49cf80593fae233a2497','oak','0d3a2e1418e44037b91558404ed4fe51','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "011016BA90", "nearest": "011016BA90", "score": 0.5}}]');
INSERT INTO "identifications" VALUES('5de3cfa9af17402583035b2b5bf0b246','oak','a419f468a2c04816b09be4a7953d774f','old','[{"box": [4.0, 4.0, 40.0, 28.0], "found": 1.0, "verdict": {"individual": "011016BA90", "nearest": "011016BA90", "score": 0.5}}]');
CREATE TABLE labels (
	picture TEXT NOT NULL, 
	individual TEXT NOT NULL, 
	source TEXT NOT NULL, 
	PRIMARY KEY (picture), 
	FOREIGN KEY(picture) REFERENCES pictures (id)
);
INSERT INTO "labels" VALUES('b8eecec5b8284cdc91d9dde1b29ca954','Bea','person');
INSERT INTO "labels" VALUES('69c41492c0734849b99a0f3bd384c52f','Bea','person');
CREATE TABLE nests (
	station TEXT NOT NULL, 
	sex TEXT NOT NULL, 
	first DATE NOT NULL, 
	last DATE NOT NULL, 
	individual TEXT NOT NULL, 
	PRIMARY KEY (station, sex, first)
);
CREATE TABLE outlines (
	picture TEXT NOT NULL, 
	source TEXT NOT NULL, 
	birds JSON NOT NULL, 
	PRIMARY KEY (picture, source), 
	FOREIGN KEY(picture) REFERENCES pictures (id)
);
CREATE TABLE pictures (
	id TEXT NOT NULL, 
	station TEXT, 
	utc DOUBLE, 
	boot TEXT, 
	monotonic DOUBLE, 
	synchronised BOOLEAN, 
	day DATE, 
	"trigger" TEXT NOT NULL, 
	tag TEXT, 
	cropped BOOLEAN NOT NULL, 
	perch JSON NOT NULL, 
	sha256 TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	path TEXT NOT NULL, 
	arrived DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "pictures" VALUES('2a0f09427671468e951c1aad99b3c586','oak',1746100810.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',10.0,1,'2025-05-01','tag','011016BA90',0,'[0.0, 0.0, 1.0, 1.0]','6174f1bcd8786415cec8fc48d92dabee14bd13952c6cdab0bdfcf4367ac4b8b5',2003,'oak/2025-05-01/011016BA90_2025-05-01_14-00-10+0200_2a0f09427671.jpg',1799168147.6588419);
INSERT INTO "pictures" VALUES('ba0cc7f85da8405cb7f635811887916b','oak',1746100812.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',12.0,1,'2025-05-01','tag','011016BA90',0,'[0.0, 0.0, 1.0, 1.0]','d1df6a29a9effecc304eddd52ad4290e7a6b977228fefda2023999efe2de5240',2004,'oak/2025-05-01/011016BA90_2025-05-01_14-00-12+0200_ba0cc7f85da8.jpg',1799168147.6990383);
INSERT INTO "pictures" VALUES('ac7db2b1605e4faba2a614bcf709402b','oak',1746100830.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',30.0,1,'2025-05-01','motion',NULL,0,'[0.0, 0.0, 1.0, 1.0]','9292ae0080266185e58d4dfb09fde1a1754df52bf1aaf48c633e1ef7957440bd',1980,'oak/2025-05-01/untagged_2025-05-01_14-00-30+0200_ac7db2b1605e.jpg',1799168147.7523325);
INSERT INTO "pictures" VALUES('7756e73656644a96ba6801ae117e186c','oak',1746100832.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',32.0,1,'2025-05-01','motion',NULL,0,'[0.0, 0.0, 1.0, 1.0]','b351726e81c1cfa92712428e57100446f378bb740cf322d38ea9ebf840f7202d',2008,'oak/2025-05-01/untagged_2025-05-01_14-00-32+0200_7756e7365664.jpg',1799168147.7919979);
INSERT INTO "pictures" VALUES('b8eecec5b8284cdc91d9dde1b29ca954','oak',1746187200.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',86400.0,1,'2025-05-02','tag','011016BA90',0,'[0.0, 0.0, 1.0, 1.0]','7b88caa7b20e14e3d90ab6b1daccb28e54ee04dcbce1522e8e65b920fa248593',2008,'oak/2025-05-02/011016BA90_2025-05-02_14-00-00+0200_b8eecec5b828.jpg',1799168147.8557179);
INSERT INTO "pictures" VALUES('69c41492c0734849b99a0f3bd384c52f','oak',1746187202.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',86402.0,1,'2025-05-02','tag','011016BA90',0,'[0.0, 0.0, 1.0, 1.0]','1295638cb2149d88fec76bf25aa7f782b18dbbbec90afa2791f363ca5f3121f7',1978,'oak/2025-05-02/011016BA90_2025-05-02_14-00-02+0200_69c41492c073.jpg',1799168147.8958604);
INSERT INTO "pictures" VALUES('b764677fe6e2401f905cb0e157fca7c3','oak',1746273600.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',172800.0,1,'2025-05-03','motion',NULL,0,'[0.0, 0.0, 1.0, 1.0]','f95175417265a48c79c66d1483cd21a98022687dda771a1384b5ace2364791a7',1992,'oak/2025-05-03/untagged_2025-05-03_14-00-00+0200_b764677fe6e2.jpg',1799168147.9619749);
INSERT INTO "pictures" VALUES('698ceba91dd34a98b7a78e294a929b9f','oak',1746273602.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',172802.0,1,'2025-05-03','motion',NULL,0,'[0.0, 0.0, 1.0, 1.0]','fddc0f5a994a589c6ca8c7aa752b3be1a516c388ab5d99e8b5fd4cdc10bcd29d',2013,'oak/2025-05-03/untagged_2025-05-03_14-00-02+0200_698ceba91dd3.jpg',1799168147.9980044);
INSERT INTO "pictures" VALUES('0d3a2e1418e44037b91558404ed4fe51','oak',1746273604.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',172804.0,1,'2025-05-03','motion',NULL,0,'[0.0, 0.0, 1.0, 1.0]','0cfe86496283d7d4e7541ca559f4f738ad0c6ebfa1d8c90947c4e3e2d5a88505',2018,'oak/2025-05-03/untagged_2025-05-03_14-00-04+0200_0d3a2e1418e4.jpg',1799168148.056484);
INSERT INTO "pictures" VALUES('a419f468a2c04816b09be4a7953d774f','oak',1746273606.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',172806.0,1,'2025-05-03','motion',NULL,0,'[0.0, 0.0, 1.0, 1.0]','8c45f386a9f459d929d02de87ad6298b784a46f9cffdcd136d88aaea1bff9543',2021,'oak/2025-05-03/untagged_2025-05-03_14-00-06+0200_a419f468a2c0.jpg',1799168148.1001692);
CREATE TABLE places (
	name TEXT NOT NULL, 
	latitude DOUBLE NOT NULL, 
	longitude DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "places" VALUES('oak',51.77,-1.34);
INSERT INTO "places" VALUES('elm',51.78,-1.34);
CREATE TABLE reads (
	id TEXT NOT NULL, 
	station TEXT NOT NULL, 
	utc DOUBLE NOT NULL, 
	boot TEXT NOT NULL, 
	monotonic DOUBLE NOT NULL, 
	synchronised BOOLEAN NOT NULL, 
	tag TEXT NOT NULL, reader TEXT, in_view BOOLEAN DEFAULT 1 NOT NULL, seconds DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "reads" VALUES('9e2c4c8d37f440fc9dbf4536665166fc','oak',1746100809.5,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',9.5,1,'011016BA90',NULL,1,NULL);
INSERT INTO "reads" VALUES('00dd001d7a7d4bbb9c96756f309287c0','oak',1746100810.5,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',10.5,1,'011016BA90',NULL,1,NULL);
INSERT INTO "reads" VALUES('4566b9b739c64f119abf2f5032ac8418','oak',1746100811.5,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',11.5,1,'011016BA90',NULL,1,NULL);
INSERT INTO "reads" VALUES('3eb62992e2ca4affbae0427031737678','oak',1746100812.5,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',12.5,1,'011016BA90',NULL,1,NULL);
INSERT INTO "reads" VALUES('e802247ff6144769a8a9f54aea2246f2','oak',1746187199.5,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',86399.5,1,'011016BA90',NULL,1,NULL);
INSERT INTO "reads" VALUES('e73bfe5a44cf4ac990a3754d522fd929','oak',1746187200.5,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',86400.5,1,'011016BA90',NULL,1,NULL);
INSERT INTO "reads" VALUES('bb628e60624940848045be40c29b661c','oak',1746187201.5,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',86401.5,1,'011016BA90',NULL,1,NULL);
INSERT INTO "reads" VALUES('1b4406fe1357433e96402562e73e41ff','oak',1746187202.5,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',86402.5,1,'011016BA90',NULL,1,NULL);
INSERT INTO "reads" VALUES('af9b6fe9bd-1746086400000-0620000999-0','elm',1746079200.0,'log',1746079200.0,1,'0620000999',NULL,1,NULL);
INSERT INTO "reads" VALUES('af9b6fe9bd-1746259200000-0620000999-0','elm',1746252000.0,'log',1746252000.0,1,'0620000999',NULL,1,NULL);
INSERT INTO "reads" VALUES('af9b6fe9bd-946713600000-0620000999-0','elm',946710000.0,'log',946710000.0,0,'0620000999',NULL,1,NULL);
INSERT INTO "reads" VALUES('af9b6fe9bd-946800000000-0620000999-0','elm',946796400.0,'log',946796400.0,1,'0620000999',NULL,1,NULL);
INSERT INTO "reads" VALUES('af9b6fe9bd-946886400000-0620000999-0','elm',946882800.0,'log',946882800.0,1,'0620000999',NULL,1,NULL);
CREATE TABLE replaced_calls (
	call TEXT NOT NULL, 
	station TEXT NOT NULL, 
	PRIMARY KEY (call, station)
);
CREATE TABLE reviewed (
	id TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE series (
	bundle TEXT NOT NULL, 
	station TEXT NOT NULL, 
	day DATE NOT NULL, 
	files TEXT NOT NULL, 
	answers JSON NOT NULL, 
	PRIMARY KEY (bundle, station, day)
);
CREATE TABLE sound_kinds (
	sound TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	PRIMARY KEY (sound)
);
CREATE TABLE sounds (
	id TEXT NOT NULL, 
	imported BOOLEAN NOT NULL, 
	purpose TEXT NOT NULL, 
	seconds DOUBLE NOT NULL, 
	sha256 TEXT NOT NULL, 
	size BIGINT NOT NULL, 
	path TEXT NOT NULL, 
	station TEXT, 
	site TEXT, 
	boot TEXT, 
	take TEXT, 
	kind TEXT, 
	song TEXT, 
	bundle TEXT, 
	individual TEXT, 
	nearest TEXT, 
	request TEXT, 
	utc DOUBLE, 
	monotonic DOUBLE, 
	"offset" DOUBLE, 
	start DOUBLE, 
	"end" DOUBLE, 
	found DOUBLE, 
	snr DOUBLE, 
	score DOUBLE, 
	arrived DOUBLE, 
	synchronised BOOLEAN, 
	day DATE, 
	selections JSON, 
	PRIMARY KEY (id)
);
CREATE TABLE stations (
	name TEXT NOT NULL, 
	password_sha256 TEXT NOT NULL, 
	last_seen DOUBLE, 
	heartbeat JSON, "group" TEXT DEFAULT '' NOT NULL, revoked BOOLEAN DEFAULT 0 NOT NULL, serial BIGINT DEFAULT '0' NOT NULL, changes_serial BIGINT DEFAULT '0' NOT NULL, resend BIGINT DEFAULT '0' NOT NULL, ordered TEXT, changes JSON, mosquitto_hash TEXT, 
	PRIMARY KEY (name)
);
CREATE TABLE users (
	name TEXT NOT NULL, 
	password_sha256 TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "users" VALUES('ann','82f98a07ee729b32f49aef4f930e832be1d4fc4beb707d7c4a64e0189f70ca06');
CREATE TABLE visits (
	id TEXT NOT NULL, 
	station TEXT NOT NULL, 
	utc DOUBLE NOT NULL, 
	boot TEXT NOT NULL, 
	monotonic DOUBLE NOT NULL, 
	synchronised BOOLEAN NOT NULL, 
	seconds DOUBLE NOT NULL, 
	gap DOUBLE NOT NULL, 
	pictures INTEGER NOT NULL, 
	bundle TEXT NOT NULL, 
	individual TEXT NOT NULL, 
	nearest TEXT NOT NULL, 
	score DOUBLE NOT NULL, tag TEXT, day DATE, 
	PRIMARY KEY (id)
);
INSERT INTO "visits" VALUES('3a5935291b8645dabb76234cecc19856','oak',1746100810.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',10.0,1,2.0,5.0,2,'old','0620000514','0620000514',0.5,NULL,NULL);
INSERT INTO "visits" VALUES('8e5abe7614624e7e8a7d1238605f0c26','oak',1746100830.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',30.0,1,2.0,5.0,2,'old','0620000514','0620000514',0.5,NULL,NULL);
INSERT INTO "visits" VALUES('590dd6497b0f491990288f00da4dc4ce','oak',1746187200.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',86400.0,1,2.0,5.0,2,'old','011016BA90','011016BA90',0.5,NULL,NULL);
INSERT INTO "visits" VALUES('a982a8cc326d4089aae33b2e8bc3d342','oak',1746273600.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',172800.0,1,2.0,5.0,2,'old','011016BA90','011016BA90',0.5,NULL,NULL);
INSERT INTO "visits" VALUES('13a541e37ea6474d8d4da84a7b5a7cff','oak',1746273604.0,'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',172804.0,1,2.0,5.0,2,'old','011016BA90','011016BA90',0.5,NULL,NULL);
CREATE INDEX ix_identifications_picture ON identifications (picture);
CREATE INDEX ix_pictures_sha256 ON pictures (sha256);
CREATE INDEX reads_in_order ON reads (station, boot, monotonic);
CREATE INDEX sounds_in_order ON sounds (purpose, station, utc);
CREATE INDEX sounds_requested ON sounds (request, station);
CREATE INDEX fixes_of_a_boot ON clock_fixes (station, boot, monotonic);
CREATE INDEX pictures_of_a_boot ON pictures (station, boot, monotonic);
CREATE INDEX visits_of_a_boot ON visits (station, boot, monotonic);
CREATE INDEX sounds_of_a_boot ON sounds (station, boot, monotonic);
CREATE INDEX visits_of_a_tag ON visits (tag);
CREATE INDEX visits_of_a_bundle ON visits (bundle, day);
CREATE INDEX reads_of_a_day ON reads (station, utc);
CREATE INDEX visits_of_a_day ON visits (station, utc);
CREATE INDEX pictures_of_a_day ON pictures (station, day);
CREATE INDEX sounds_of_a_day ON sounds (station, day);
CREATE INDEX doubts_in_turn ON doubts (priority);
CREATE INDEX doubts_of_a_kind ON doubts (kind, priority);
CREATE INDEX doubts_of_a_day ON doubts (station, day);
COMMIT;
