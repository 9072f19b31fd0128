--
-- PostgreSQL database dump
--

\restrict oyae7WhQfHlquaH3dCIk9pTNURI5w63QIa4uNayMwJxfZfhm1qO3Nd6CNZbeYY9

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: Front Desk; Type: SCHEMA; Schema: -; Owner: postgres
--

CREATE SCHEMA "Front Desk";


ALTER SCHEMA "Front Desk" OWNER TO postgres;

--
-- Name: citext; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS citext WITH SCHEMA public;


--
-- Name: EXTENSION citext; Type: COMMENT; Schema: -; Owner: 
--

COMMENT ON EXTENSION citext IS 'data type for case-insensitive character strings';


--
-- Name: dblink; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS dblink WITH SCHEMA public;


--
-- Name: EXTENSION dblink; Type: COMMENT; Schema: -; Owner: 
--

COMMENT ON EXTENSION dblink IS 'connect to other PostgreSQL databases from within a database';


--
-- Name: postgres_fdw; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS postgres_fdw WITH SCHEMA public;


--
-- Name: EXTENSION postgres_fdw; Type: COMMENT; Schema: -; Owner: 
--

COMMENT ON EXTENSION postgres_fdw IS 'foreign-data wrapper for remote PostgreSQL servers';


--
-- Name: fee; Type: DOMAIN; Schema: public; Owner: postgres
--

CREATE DOMAIN public.fee AS numeric(8,2)
	CONSTRAINT fee_check CHECK ((VALUE >= (0)::numeric));


ALTER DOMAIN public.fee OWNER TO postgres;

--
-- Name: shelf; Type: TYPE; Schema: public; Owner: postgres
--

CREATE TYPE public.shelf AS ENUM (
    'open',
    'stacks'
);


ALTER TYPE public.shelf OWNER TO postgres;

SET default_tablespace = '';

--
-- Name: loans; Type: TABLE; Schema: Front Desk; Owner: librarian
--

CREATE TABLE "Front Desk".loans (
    id integer NOT NULL,
    book integer,
    member text,
    due date,
    fine public.fee,
    doubled numeric GENERATED ALWAYS AS (((fine)::numeric * (2)::numeric)) STORED
)
PARTITION BY RANGE (due);


ALTER TABLE "Front Desk".loans OWNER TO librarian;

--
-- Name: loan_count(); Type: FUNCTION; Schema: public; Owner: librarian
--

CREATE FUNCTION public.loan_count() RETURNS bigint
    LANGUAGE sql SECURITY DEFINER
    BEGIN ATOMIC
 SELECT
         CASE
             WHEN true THEN count(*)
             ELSE NULL::bigint
         END AS "case"
    FROM "Front Desk".loans;
END;


ALTER FUNCTION public.loan_count() OWNER TO librarian;

--
-- Name: stamp(); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.stamp() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ begin new.member := lower(new.member); return new; end $$;


ALTER FUNCTION public.stamp() OWNER TO postgres;

--
-- Name: branch; Type: SERVER; Schema: -; Owner: postgres
--

CREATE SERVER branch FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
    host '/nowhere'
);


ALTER SERVER branch OWNER TO postgres;

--
-- Name: USER MAPPING librarian SERVER branch; Type: USER MAPPING; Schema: -; Owner: postgres
--

CREATE USER MAPPING FOR librarian SERVER branch OPTIONS (
    password 'made-up'
);


--
-- Name: loans_id_seq; Type: SEQUENCE; Schema: Front Desk; Owner: librarian
--

ALTER TABLE "Front Desk".loans ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME "Front Desk".loans_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


SET default_table_access_method = heap;

--
-- Name: loans_old; Type: TABLE; Schema: Front Desk; Owner: postgres
--

CREATE TABLE "Front Desk".loans_old (
    id integer NOT NULL,
    book integer,
    member text,
    due date,
    fine public.fee,
    doubled numeric GENERATED ALWAYS AS (((fine)::numeric * (2)::numeric)) STORED
);


ALTER TABLE "Front Desk".loans_old OWNER TO postgres;

--
-- Name: books; Type: TABLE; Schema: public; Owner: librarian
--

CREATE TABLE public.books (
    id integer NOT NULL,
    title public.citext NOT NULL,
    kept public.shelf,
    tags text[],
    cover bytea,
    sequel integer
);


ALTER TABLE public.books OWNER TO librarian;

--
-- Name: books_id_seq; Type: SEQUENCE; Schema: public; Owner: librarian
--

CREATE SEQUENCE public.books_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE public.books_id_seq OWNER TO librarian;

--
-- Name: books_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: librarian
--

ALTER SEQUENCE public.books_id_seq OWNED BY public.books.id;


--
-- Name: branch_books; Type: FOREIGN TABLE; Schema: public; Owner: postgres
--

CREATE FOREIGN TABLE public.branch_books (
    id integer
)
SERVER branch;


ALTER FOREIGN TABLE public.branch_books OWNER TO postgres;

--
-- Name: titles; Type: MATERIALIZED VIEW; Schema: public; Owner: postgres
--

CREATE MATERIALIZED VIEW public.titles AS
 SELECT books.title
   FROM public.books
  WITH NO DATA;


ALTER TABLE public.titles OWNER TO postgres;

--
-- Name: loans_old; Type: TABLE ATTACH; Schema: Front Desk; Owner: postgres
--

ALTER TABLE ONLY "Front Desk".loans ATTACH PARTITION "Front Desk".loans_old DEFAULT;


--
-- Name: books id; Type: DEFAULT; Schema: public; Owner: librarian
--

ALTER TABLE ONLY public.books ALTER COLUMN id SET DEFAULT nextval('public.books_id_seq'::regclass);


--
-- Data for Name: loans_old; Type: TABLE DATA; Schema: Front Desk; Owner: postgres
--

COPY "Front Desk".loans_old (id, book, member, due, fine) FROM stdin;
1	1	ann	2024-01-05	1.50
2	2	bo	2024-02-05	0.00
\.


--
-- Data for Name: books; Type: TABLE DATA; Schema: public; Owner: librarian
--

COPY public.books (id, title, kept, tags, cover, sequel) FROM stdin;
1	Tabs\tand; é\\.	open	{a,"b c"}	\\x00ff	2
2	-- +goose Down	\N	\N	\N	\N
\.


--
-- Name: loans_id_seq; Type: SEQUENCE SET; Schema: Front Desk; Owner: librarian
--

SELECT pg_catalog.setval('"Front Desk".loans_id_seq', 2, true);


--
-- Name: books_id_seq; Type: SEQUENCE SET; Schema: public; Owner: librarian
--

SELECT pg_catalog.setval('public.books_id_seq', 2, true);


--
-- Name: books books_pkey; Type: CONSTRAINT; Schema: public; Owner: librarian
--

ALTER TABLE ONLY public.books
    ADD CONSTRAINT books_pkey PRIMARY KEY (id);


--
-- Name: loans stamp; Type: TRIGGER; Schema: Front Desk; Owner: librarian
--

CREATE TRIGGER stamp BEFORE INSERT ON "Front Desk".loans FOR EACH ROW EXECUTE FUNCTION public.stamp();


--
-- Name: loans loans_book_fkey; Type: FK CONSTRAINT; Schema: Front Desk; Owner: librarian
--

ALTER TABLE "Front Desk".loans
    ADD CONSTRAINT loans_book_fkey FOREIGN KEY (book) REFERENCES public.books(id);


--
-- Name: books books_sequel_fkey; Type: FK CONSTRAINT; Schema: public; Owner: librarian
--

ALTER TABLE ONLY public.books
    ADD CONSTRAINT books_sequel_fkey FOREIGN KEY (sequel) REFERENCES public.books(id);


--
-- Name: loans; Type: ROW SECURITY; Schema: Front Desk; Owner: librarian
--

ALTER TABLE "Front Desk".loans ENABLE ROW LEVEL SECURITY;

--
-- Name: loans own; Type: POLICY; Schema: Front Desk; Owner: librarian
--

CREATE POLICY own ON "Front Desk".loans TO reader USING ((member = current_setting('app.member'::text)));


--
-- Name: everything; Type: PUBLICATION; Schema: -; Owner: postgres
--

CREATE PUBLICATION everything WITH (publish = 'insert, update, delete, truncate');


ALTER PUBLICATION everything OWNER TO postgres;

--
-- Name: everything books; Type: PUBLICATION TABLE; Schema: public; Owner: postgres
--

ALTER PUBLICATION everything ADD TABLE ONLY public.books;


--
-- Name: SCHEMA "Front Desk"; Type: ACL; Schema: -; Owner: postgres
--

GRANT USAGE ON SCHEMA "Front Desk" TO librarian;
GRANT USAGE ON SCHEMA "Front Desk" TO reader;


--
-- Name: TABLE loans; Type: ACL; Schema: Front Desk; Owner: librarian
--

GRANT SELECT ON TABLE "Front Desk".loans TO reader;


--
-- Name: TABLE books; Type: ACL; Schema: public; Owner: librarian
--

GRANT SELECT ON TABLE public.books TO reader;


--
-- Name: DEFAULT PRIVILEGES FOR TABLES; Type: DEFAULT ACL; Schema: -; Owner: librarian
--

ALTER DEFAULT PRIVILEGES FOR ROLE librarian GRANT SELECT ON TABLES  TO reader;


--
-- Name: titles; Type: MATERIALIZED VIEW DATA; Schema: public; Owner: postgres
--

REFRESH MATERIALIZED VIEW public.titles;


--
-- PostgreSQL database dump complete
--

\unrestrict oyae7WhQfHlquaH3dCIk9pTNURI5w63QIa4uNayMwJxfZfhm1qO3Nd6CNZbeYY9

