-- What Supabase gives every project, as far as its migrations and policies can tell.

create role anon noinherit;
create role authenticated noinherit;
create role service_role noinherit bypassrls;
create role authenticator noinherit;
grant anon, authenticated, service_role to authenticator;

create schema extensions;
create extension pgcrypto schema extensions;
create extension "uuid-ossp" schema extensions;
alter database postgres set search_path = public, extensions;
create schema auth;
create schema storage;
grant usage on schema public, extensions, auth, storage to anon, authenticated, service_role;
alter default privileges in schema public, storage grant all on tables to anon, authenticated, service_role;
alter default privileges in schema public, storage grant all on sequences to anon, authenticated, service_role;
alter default privileges in schema public, storage grant all on functions to anon, authenticated, service_role;

create table auth.users (
  id uuid primary key, instance_id uuid, aud varchar(255), role varchar(255),
  email varchar(255), phone text unique, encrypted_password varchar(255),
  raw_app_meta_data jsonb, raw_user_meta_data jsonb,
  is_super_admin boolean, is_sso_user boolean not null default false, is_anonymous boolean not null default false,
  created_at timestamptz, updated_at timestamptz, invited_at timestamptz, last_sign_in_at timestamptz,
  banned_until timestamptz, deleted_at timestamptz, email_confirmed_at timestamptz, phone_confirmed_at timestamptz,
  confirmed_at timestamptz generated always as (least(email_confirmed_at, phone_confirmed_at)) stored,
  confirmation_token varchar(255), confirmation_sent_at timestamptz,
  recovery_token varchar(255), recovery_sent_at timestamptz,
  reauthentication_token varchar(255) default '', reauthentication_sent_at timestamptz,
  email_change varchar(255), email_change_token_new varchar(255), email_change_token_current varchar(255) default '',
  email_change_sent_at timestamptz, email_change_confirm_status smallint default 0,
  phone_change text default '', phone_change_token varchar(255) default '', phone_change_sent_at timestamptz
);
create unique index on auth.users (email) where not is_sso_user;

create table auth.identities (
  id uuid primary key default gen_random_uuid(), user_id uuid not null references auth.users on delete cascade,
  provider text not null, provider_id text not null, identity_data jsonb not null,
  email text generated always as (lower(identity_data ->> 'email')) stored,
  created_at timestamptz, updated_at timestamptz, last_sign_in_at timestamptz,
  unique (provider_id, provider)
);

create type auth.aal_level as enum ('aal1', 'aal2', 'aal3');
create table auth.sessions (
  id uuid primary key, user_id uuid not null references auth.users on delete cascade, factor_id uuid, aal auth.aal_level,
  created_at timestamptz, updated_at timestamptz, not_after timestamptz, user_agent text, ip inet
);

create type auth.factor_type as enum ('totp', 'webauthn', 'phone');
create type auth.factor_status as enum ('unverified', 'verified');
create table auth.mfa_factors (
  id uuid primary key, user_id uuid not null references auth.users on delete cascade, friendly_name text,
  factor_type auth.factor_type not null, status auth.factor_status not null, secret text,
  created_at timestamptz not null, updated_at timestamptz not null
);

create function auth.jwt() returns jsonb language sql stable
return nullif(current_setting('request.jwt.claims', true), '')::jsonb;
create function auth.uid() returns uuid language sql stable
return coalesce(nullif(current_setting('request.jwt.claim.sub', true), ''), auth.jwt() ->> 'sub')::uuid;
create function auth.role() returns text language sql stable
return coalesce(nullif(current_setting('request.jwt.claim.role', true), ''), auth.jwt() ->> 'role');
create function auth.email() returns text language sql stable
return coalesce(nullif(current_setting('request.jwt.claim.email', true), ''), auth.jwt() ->> 'email');

create table storage.buckets (
  id text primary key, name text not null unique, owner uuid, owner_id text, public boolean default false,
  avif_autodetection boolean default false, file_size_limit bigint, allowed_mime_types text[],
  created_at timestamptz, updated_at timestamptz
);
create table storage.objects (
  id uuid primary key default gen_random_uuid(), bucket_id text references storage.buckets, name text,
  owner uuid, owner_id text, version text, metadata jsonb, user_metadata jsonb,
  path_tokens text[] generated always as (string_to_array(name, '/')) stored,
  created_at timestamptz default now(), updated_at timestamptz default now(), last_accessed_at timestamptz default now(),
  unique (bucket_id, name)
);
alter table storage.buckets enable row level security;
alter table storage.objects enable row level security;

create function storage.foldername(name text) returns text[] language sql immutable
return trim_array(string_to_array(name, '/'), least(1, length(name)));
create function storage.filename(name text) returns text language sql immutable return split_part(name, '/', -1);
create function storage.extension(name text) returns text language sql immutable
return split_part(storage.filename(name), '.', -1);
